"""Which way a factor points, and the items that run against it."""

import numpy as np

from jaxirt import core
from jaxirt.core.penalties import NO_PRIOR, PLATEAU
from jaxirt.data.codes import listing
from jaxirt.data.notices import notify
from jaxirt.fitting.slots import Slots


def mirrored(slots: Slots, u: np.ndarray, priors: core.Priors | None = None) -> np.ndarray | None:
    """The same fit with each factor's slopes summing to a positive number, if that is a change."""
    values, slope = slots.values_at(u), slots.item_slope & slots.exists
    sums = np.bincount(slots.factor[slope], values[0, slope], len(slots.factors))
    if (sums >= 0).all():
        return None
    sign = np.append(np.where(sums < 0, -1, 1), 1)
    values = values * np.where(slots.exists, sign[slots.factor] * sign[slots.other], 1)
    turned = u.copy()
    turned[slots.index[~slots.pinned]] = values[~slots.pinned]
    # Priors, fixed values and ties can set the direction themselves.
    if priors is not None and not np.isin(priors.kind[turned != u], (NO_PRIOR, PLATEAU)).all():
        return None
    return turned if np.array_equal(slots.values_at(turned), values) else None


def reversed_items(slots: Slots, negative: np.ndarray) -> list:
    """The items of a single factor whose slope is `negative`, by group and slot."""
    single = (slots.factors.pattern.sum(1) == 1)[slots.item]
    return slots.owners(negative & slots.item_slope & slots.exists & single)


def notice_reversed(names: list, sign: str = "slope") -> None:
    if names:
        notify(
            f"Negative {sign} for {listing(names)}. If an item is keyed in reverse, list it in "
            "reverse=; until then, sum scores and models with one common slope count it as it is."
        )
