"""Estimates that are no proper maximum, in words."""

from typing import Any

import numpy as np

from jaxirt import core
from jaxirt.data.codes import listing
from jaxirt.fitting.slots import Slots

# Past this slope an item is a step function, and its likelihood has no maximum worth the name.
MAX_SLOPE = 20.0
# An asymptote this near 0 or 1, on the logit scale, has reached its bound.
MAX_LOGIT = 7.0
MAX_SE = 100.0
MIN_VARIANCE = 1e-4
# So few items, in a factor or on one person's form, may not determine their parameters.
FEW_ITEMS = 3


def stopped(slots: Slots, u: np.ndarray, converged: bool, passes: int) -> str:
    """Why the optimiser's result is no proper maximum, if it is none."""
    short = "" if converged else f"the optimiser stopped short of a maximum after {passes} passes"
    return ". Also, ".join(filter(None, [runaway(slots, u), at_bound(slots, u)])) or short


def inexact(error: float) -> str:
    return f"the integral is still {error:.2g} out with the finest rule"


def suspect(slots: Slots, u: np.ndarray) -> np.ndarray:
    """Which of a stack of one-factor estimates need a look by `runaway` and `at_bound`."""
    values, variance = np.abs(slots.values_at(u)), slots.name == "variance"
    watched = (slots.name == "slope") | slots.on_logit | variance
    return ((values > MAX_LOGIT) & watched | (values < MIN_VARIANCE) & variance).any((-2, -1))


def looks_flat(slots: Slots, u: np.ndarray, rough: np.ndarray, passes: Any) -> np.ndarray:
    """Whether cheap signs, such as the metric's `rough` errors, call for the exact information."""
    wide = (rough[..., : slots.n_free] > largest_errors(slots, u) / 50).any(-1)
    few = slots.factors.pattern.sum(0).min() <= FEW_ITEMS
    return wide | few | (passes > 40 * len(slots.factors))


def may_have_short_forms(data: core.Patterns) -> bool:
    """Whether the rates of answering leave room for `mean_lengths` to be `FEW_ITEMS` or less."""
    rates = np.asarray(data.answered) / np.asarray(data.size)[..., None].clip(min=1e-300)
    least = np.where(rates > 0, rates, 1).min(-1, keepdims=True)
    overlap = (least + rates - 1).clip(min=0) / least
    return not data.sparse and bool((overlap.sum(-1) <= FEW_ITEMS + 1e-9).any())


def too_steep(slots: Slots, u: np.ndarray) -> np.ndarray:
    """By group and slot."""
    values = slots.values_at(u)
    sd = np.sqrt(values[:, slots.name == "variance"].clip(min=0))[:, slots.factor]
    estimated = ~slots.pinned | ~slots.pinned[:, slots.name == "variance"][:, slots.factor]
    return (slots.name == "slope") & slots.exists & estimated & (np.abs(values) * sd > MAX_SLOPE)


def runaway(slots: Slots, u: np.ndarray) -> str:
    """A fault that more steps would only deepen."""
    values = slots.values_at(u)
    variance = values[:, slots.name == "variance"]
    if (steep := too_steep(slots, u)).any():
        return (
            f"the slope of {listing(slots.owners(steep))} grows without bound. Such an item "
            "repeats another, or the rest have too little in common to balance it. Remove it, or "
            "give slopes a prior in jaxirt.fit"
        )
    flat = (slots.name == "variance") & ~slots.pinned & (values < MIN_VARIANCE)
    if flat.any():
        return (
            f"the variance of {listing(slots.owners(flat))} falls to zero. Its items have nothing "
            "in common, or some are keyed in reverse"
        )
    if not slots.pinned[:, slots.name == "covariance"].all():
        covariance = np.asarray(slots.model(values).covariance)
        correlation = covariance / np.sqrt(variance[:, None] * variance[..., None])
        sizes, directions = np.linalg.eigh(correlation)
        group = sizes[:, 0].argmin()
        if sizes[group, 0] < 0.005:
            alike = np.array(slots.factors.names)[np.abs(directions[group, :, 0]) > 0.2].tolist()
            return f"the factors {listing(alike)} are perfectly correlated. Merge them"
    return ""


def at_bound(slots: Slots, u: np.ndarray) -> str:
    if not slots.on_logit.any():
        return ""
    extreme = slots.on_logit & ~slots.pinned & (np.abs(slots.values_at(u)) > MAX_LOGIT)
    parts = [
        f"the {name} of {listing(slots.owners(extreme & (slots.name == name)))} is at a bound"
        for name in dict.fromkeys(slots.name[extreme.any(0)])
    ]
    return " and ".join(parts) + ". Give it a prior, or fix it" if parts else ""


def largest_errors(slots: Slots, u: np.ndarray) -> np.ndarray:
    """The standard error past which each free parameter counts as undetermined.

    The likelihood levels off towards an infinite slope, so an optimiser can come to rest on its
    way there; the error is then as large as the slope. A spline is held by its penalty.
    """
    values, index = np.abs(slots.values_at(u)), slots.index
    limits = np.where((slots.name == "slope") & (values > 6), values, MAX_SE)
    limits[..., slots.name == "contrast"] = np.inf
    by_parameter = np.zeros((*u.shape[:-1], slots.n_free))
    by_parameter[..., index[~slots.pinned]] = limits[..., ~slots.pinned]
    return by_parameter


def undetermined(slots: Slots, lost: np.ndarray) -> str:
    """`lost` marks the entries of the parameter vector that the data do not determine."""
    owners = slots.owners(~slots.pinned & lost[slots.index])
    return (
        f"the information matrix is singular, and the data do not determine {listing(owners)}. Use "
        "a simpler model or the priors of jaxirt.fit, or remove items that relate to no other"
    ) * bool(owners)
