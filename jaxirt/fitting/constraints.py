"""From the options of `fit` to constraints on slots."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxirt.data.codes import listing, require
from jaxirt.fitting import families as named
from jaxirt.fitting.slots import LATENT, Selector, Slots


def invariant_items(invariant: Any, items: list) -> np.ndarray:
    if isinstance(invariant, str):
        if invariant != "all":
            raise ValueError(f'invariant must be "all" or a list of items, not {invariant!r}.')
        return np.ones(len(items), bool)
    require("invariant= names no item", invariant := list(invariant), items)
    listed = set(invariant)
    return np.array([name in listed for name in items])


def constrain(
    slots: Slots,
    *,
    families: list,
    invariant: np.ndarray,
    anchors: Mapping[Selector, float] | None = None,
    fixed: Mapping[Selector, float] | None = None,
    equal: Sequence[Sequence[Selector]] = (),
    free: Sequence[Selector] = (),
) -> None:
    """Apply the models' own constraints and the user's, and free the trait as far as they allow."""
    shared = (slots.item >= 0) & invariant[slots.item]
    slots.tie[:, shared] = slots.tie[0, shared]
    unit = _constrain_slopes(slots, families)
    if slots.factors.exploratory and not anchors:
        # The start is in echelon form, and its zeros hold the rotation still.
        slots.pin(np.s_[:, slots.first_slope & (slots.start[0] == 0)], 0.0)
    _fix(slots, anchors or {})
    given = unit | (slots.pinned[0] & slots.exists & (slots.value[0] != 0))
    _fix(slots, fixed or {})
    for selectors in equal:
        for where in slots.sets(selectors):
            slots.join(where)
    _constrain_trait(slots, given, invariant, free)
    _align_start(slots, slots.pinned.any(0) & ~unit, rotate=bool(anchors))
    slots.settle()
    if (slots.value != slots.start).any():
        _keep_intercepts_in_order(slots, families)
        _keep_covariances_possible(slots)


def _fix(slots: Slots, values: Mapping[Selector, float]) -> None:
    for selector, value in values.items():
        group, slot, _ = slots.select(selector)
        slots.pin((group, slot), slots.on_own_scale(selector, slot, value))


def _constrain_slopes(slots: Slots, families: list) -> np.ndarray:
    """Equal and unit slopes. Returns the slots of the latter."""
    kinds = np.array([named.slopes(family) for family in families])[slots.item]
    slope = (slots.name == "slope") & slots.exists
    unit, shared = slope & (kinds == "unit"), slope & (kinds == "equal")
    if not (unit | shared).any():
        return unit
    if slots.factors.exploratory:
        raise ValueError("Exploratory factors need free slopes: use 2pl, graded or gpcm items.")
    for factor in range(len(slots.factors)):
        own = slots.factor == factor
        for group in range(len(slots.tie)):
            slots.join((group, shared & own))
        if (unit & own).any():
            # The variance takes over the size of the slopes.
            sd = max(np.abs(slots.value[0, unit & own]).mean(), 0.3)
            slots.value[:, slope & own] /= sd
            moment = (slots.item < 0) & (slots.name != "mean")
            slots.value[:, moment] *= sd ** (1 * own + (slots.other == factor))[moment]
    slots.pin(np.s_[:, unit], 1.0)
    return unit


def _constrain_trait(
    slots: Slots, given: np.ndarray, invariant: np.ndarray, free: Sequence[Selector]
) -> None:
    """A factor is standard unless `given` values, or ties to an earlier group, set its scale.

    A lone tie from `equal` does not: it would then constrain nothing.
    """
    n_groups = len(slots.tie)
    moment = slots.item < 0
    wanted = np.zeros(slots.tie.shape, bool)
    if n_groups > 1 or given.any():
        for group in range(n_groups):
            linked = slots.exists & (given | np.isin(slots.tie[group], slots.tie[:group]))
            weight = np.where(given | invariant[slots.item], 2, 1)
            sets = {}
            for name in ("slope", "intercept"):
                votes, own = np.zeros(len(invariant)), linked & (slots.name == name)
                votes[slots.item[own]] = weight[own]
                sets[name] = np.flatnonzero(votes @ slots.factors.pattern >= 2)
            scaled, placed = sets["slope"], sets["intercept"]
            wanted[group] = (slots.name == "mean") & np.isin(slots.factor, placed)
            wanted[group] |= moment & (slots.name != "mean") & np.isin(slots.factor, scaled)
    if not slots.factors.exploratory:
        wanted |= slots.name == "covariance"
    for selector in free:
        group, slot, _ = slots.select(selector)
        if selector[1] not in LATENT:
            raise ValueError(f"free is for a factor's {listing(LATENT)}, not {selector!r}.")
        wanted[group, slot] = True
    standard = moment & ~wanted & ~np.isin(slots.tie, slots.tie[slots.pinned])
    slots.pin(standard, np.broadcast_to(slots.name == "variance", standard.shape)[standard])


def _align_start(slots: Slots, held: np.ndarray, *, rotate: bool) -> None:
    """Turn and stretch the starting factors to agree with the slopes that are `held`."""
    dims, slope = len(slots.factors), slots.name == "slope"
    held = (held & slots.exists)[slope].reshape(-1, dims)
    if not held.any():
        return
    wanted = np.where(slots.pinned, slots.value, 0).sum(0) / slots.pinned.sum(0).clip(min=1)
    wanted = wanted[slope].reshape(-1, dims) * held
    start, rows = slots.start[0, slope].reshape(-1, dims), held.all(1)
    if rotate and slots.factors.exploratory and np.linalg.matrix_rank(wanted[rows]) == dims:
        change = np.linalg.lstsq(start[rows], wanted[rows])[0]
    else:
        ratio = (start * wanted).sum(0) / (wanted**2).sum(0).clip(min=1e-12)
        stretch = wanted.any(0) & ~slots.pinned[0, slots.name == "variance"]
        change = np.diag(np.where(ratio < 0, -1, 1) / np.where(stretch, np.abs(ratio).clip(0.2), 1))
    values, inverse = slots.value.copy(), np.linalg.inv(change)
    turned = values[:, slope].reshape(len(values), -1, dims) @ change
    values[:, slope] = turned.reshape(len(values), -1)
    covariance = inverse @ np.asarray(slots.model(values).covariance) @ inverse.T
    pair = slots.other >= 0
    values[:, pair] = covariance[:, slots.factor[pair], slots.other[pair]]
    slots.value = np.where(slots.pinned, slots.value, values)


def _keep_intercepts_in_order(slots: Slots, families: list) -> None:
    """Move a graded item's free intercepts along with those that a constraint has moved."""
    intercept = (slots.name == "intercept") & slots.exists
    moved = intercept & (slots.value != slots.start)
    for group, j in {(g, slots.item[slot]) for g, slot in zip(*np.nonzero(moved), strict=True)}:
        own = intercept & (slots.item == j)
        old, new = slots.start[group, own], slots.value[group, own]
        if named.base(families[j]) != "graded" or (np.diff(new) < 0).all():
            continue
        held = slots.pinned[group, own] | moved[group, own]
        new = old + np.interp(-old, -old[held], (new - old)[held])
        if (np.diff(new) > -1e-9).any():
            raise ValueError(
                f"The intercepts of {slots.coding.names[j]!r} must fall from one level to the "
                "next, which its constraints do not allow. Fix each level at its own value."
            )
        slots.value[group, np.flatnonzero(own)[~held]] = new[~held]


def _keep_covariances_possible(slots: Slots) -> None:
    """Start from uncorrelated factors, if the starting correlations do not suit what is fixed."""

    def possible() -> np.bool:
        return np.linalg.eigvalsh(slots.model(slots.value).covariance).min() > 1e-6

    if (slots.value == slots.start)[:, slots.item < 0].all() or possible():
        return
    slots.value[(slots.name == "covariance") & ~slots.pinned] = 0
    if not possible():
        raise ValueError("The fixed variances and covariances are not those of any distribution.")
