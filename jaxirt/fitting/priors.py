"""Priors on item parameters."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxirt import core
from jaxirt.core.penalties import BETA, LOGNORMAL, NO_PRIOR, NORMAL, PLATEAU
from jaxirt.data.codes import listing
from jaxirt.data.notices import notify
from jaxirt.fitting.slots import LATENT, Slots


@dataclasses.dataclass(frozen=True)
class Normal:
    """For slopes and intercepts. On guessing or a ceiling, it is the prior of their logit."""

    mean: float
    sd: float


@dataclasses.dataclass(frozen=True)
class LogNormal:
    """For positive slopes: the mean and standard deviation of their logarithm."""

    mean: float
    sd: float


@dataclasses.dataclass(frozen=True)
class Beta:
    """For guessing and ceilings."""

    a: float
    b: float


DEFAULTS = {"guessing": Beta(5, 17), "ceiling": Beta(18, 2)}
# With asymptotes, samples of 500 or 1,000 often give some slope no finite maximum. So by default
# such a slope is free up to this size, and has a normal tail of this width beyond.
STEEP, TAIL = 4.0, 2.0
_KINDS = {type(None): NO_PRIOR, Normal: NORMAL, LogNormal: LOGNORMAL, Beta: BETA}


def parse_priors(priors: Any, slots: Slots, u: np.ndarray) -> tuple[core.Priors | None, np.ndarray]:
    """The penalty, if there is any, and a start at which it is finite. A tie has one prior."""
    wanted = priors == "default" or isinstance(priors, Mapping)
    if priors and not wanted:
        raise ValueError('priors must be "default", None, or {parameter: prior}.')
    present = set(slots.name[slots.on_logit & slots.exists])
    given = {name: prior for name, prior in DEFAULTS.items() if wanted and name in present}
    given |= priors if isinstance(priors, Mapping) else {}
    if not given:
        return None, u
    kinds, first, second = np.full(len(u), NO_PRIOR), np.zeros(len(u)), np.ones(len(u))
    at, unit = _slopes_with_asymptotes(slots)
    kinds[at], first[at], second[at] = PLATEAU, STEEP * unit, TAIL * unit
    for key, prior in given.items():
        selector = (None, key) if isinstance(key, str) else key
        group, slot, _ = slots.select(selector)
        allowed = (Normal, Beta) if slots.on_logit[slot].all() else (Normal, LogNormal)
        if selector[1] in LATENT or not isinstance(prior, (*allowed, type(None))):
            names = " or ".join(f"jaxirt.{kind.__name__}" for kind in allowed)
            raise ValueError(f"The prior of {key!r} must be for item parameters, and a {names}.")
        a, b = (0, 1) if prior is None else dataclasses.astuple(prior)
        if not (np.isfinite([a, b]).all() and b > 0) or (isinstance(prior, Beta) and min(a, b) < 1):
            raise ValueError(
                f"{prior} has no mode. An sd must be positive, and a and b at least 1."
            )
        at = slots.index[group, slot]
        at = at[(at >= 0) & ~slots.shifted[group, slot]]
        kinds[at], first[at], second[at] = _KINDS[type(prior)], a, b
    if (kinds == NO_PRIOR).all():
        return None, u
    fields: Any = kinds, first, second
    return core.Priors(*fields), np.where(kinds == LOGNORMAL, np.maximum(u, 0.1), u)


def are_informative(priors: core.Priors | None) -> bool:
    """Whether any can settle what the data leave open, which a plateau cannot."""
    return priors is not None and not np.isin(priors.kind, (NO_PRIOR, PLATEAU)).all()


def notice_held(slots: Slots, u: np.ndarray, priors: Any) -> None:
    """Chance takes a slope less than one width into its tail, and a repeated item more than two."""
    if not isinstance(priors, core.Priors):
        return
    far = (priors.kind == PLATEAU) & (np.abs(u) > priors.a + 2 * priors.b)
    if names := slots.owners(~slots.pinned & far[slots.index]):
        notify(
            f"The slope of {listing(names)} is so steep that the default prior holds it back. If "
            "such an item repeats another, remove it."
        )


def _slopes_with_asymptotes(slots: Slots) -> tuple[np.ndarray, np.ndarray]:
    """Their places in the parameter vector, and their units, which no sample changes."""
    units = np.ones(len(slots.factors))
    for factor, variance in enumerate(np.flatnonzero(slots.name == "variance")):
        given = slots.value[
            slots.pinned & slots.item_slope & slots.exists & (slots.factor == factor)
        ]
        if slots.pinned[0, variance]:
            units[factor] = slots.value[0, variance] ** -0.5
        elif given.any():
            units[factor] = np.abs(given[given != 0]).mean()
    asymptotes = slots.on_logit & slots.exists & np.isin(slots.name, list(DEFAULTS))
    wanted = slots.item_slope & np.isin(slots.item, slots.item[asymptotes])
    group, slot = np.nonzero(wanted & ~slots.pinned)
    return slots.index[group, slot], units[slots.factor[slot]]
