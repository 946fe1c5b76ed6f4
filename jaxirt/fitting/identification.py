"""Refusing specifications that no data could pin down."""

from itertools import compress

import numpy as np

from jaxirt.data.codes import listing
from jaxirt.data.coding import Coding
from jaxirt.data.responses import Responses
from jaxirt.fitting import unseen
from jaxirt.fitting.slots import Slots


def require_identified(slots: Slots, *, has_priors: bool) -> None:
    """Count first, then look for a change of the trait's scale that the constraints allow."""
    coding, index = slots.coding, slots.index
    n_groups, n_items = len(index), len(coding.items)
    if index.max() < 0:
        raise ValueError(
            "Every parameter is fixed. To score with known values, use from_parameters."
        )
    spread = slots.first_slope | (slots.name == "variance") | (slots.name == "covariance")
    n_unknown, n_pairs = len(set(index[:, spread].ravel()) - {-1}), n_items * (n_items - 1) // 2
    lone = n_items == 1 and slots.pinned[0, slots.first_slope].all()
    if n_unknown > n_groups * n_pairs and not lone:
        raise ValueError(
            f"The model is not identified: it has {n_unknown} free slopes and covariances, and the "
            f"items {listing(coding.names)} only {n_groups * n_pairs} correlations. A factor needs "
            "at least three items. Add items, or fit fewer factors."
        )
    n_patterns = n_groups * (np.exp(np.log(coding.n_options).sum().clip(max=50)).round() - 1)
    if index.max() + 1 > n_patterns and not has_priors:
        raise ValueError(
            f"The model is not identified: it has {index.max() + 1} parameters, and the answers "
            f"only {n_patterns:.0f} degrees of freedom. Use a simpler model, priors or more items."
        )
    for factor, members in enumerate(slots.factors.pattern.T):
        slopes = slots.first_slope & (slots.factor == factor)
        if members.sum() == 1 and not slots.pinned[:, slopes].all():
            raise ValueError(
                f"The model is not identified: factor {slots.factors.names[factor]!r} has one "
                "item. Give it more, or fix that item's slope."
            )
    if len(slots.factors) > 1 or not slots.pinned[:, slots.item < 0].all():
        _require_fixed_scale(slots)


def _require_fixed_scale(slots: Slots) -> None:
    """Replacing theta by `theta + t + B theta` changes no probability if the parameters follow.

    The constraints are linear, so the t and B that they allow form a null space.
    """
    n_groups, dims = len(slots.tie), len(slots.factors)
    # Free parameters take arbitrary values: identification must not hang on a coincidence.
    values = np.random.default_rng(0).uniform(0.5, 1.5, slots.tie.size)[slots.tie]
    values = np.where(slots.pinned, slots.value, values)
    model = slots.model(values)
    change: np.ndarray = np.zeros((*values.shape, n_groups, dims, 1 + dims))
    slopes = np.flatnonzero((slots.name == "slope") & ~slots.padding)[::-1]
    first_slope = dict(zip(slots.item[slopes].tolist(), slopes.tolist(), strict=True))
    for g in range(n_groups):
        for slot in np.flatnonzero(~slots.padding):
            d, e, row = slots.factor[slot], slots.other[slot], change[g, slot, g]
            match slots.name[slot]:
                case "slope":
                    row[:, 1 + d] = -values[g, slot - d :][:dims]
                case "intercept" if slots.item[slot] in first_slope:
                    row[:, 0] = -values[g, first_slope[slots.item[slot]] :][:dims]
                case "mean":
                    row[d] = np.append(1, model.mean[g])
                case "variance" | "covariance":
                    row[d, 1:] += model.covariance[g, e]
                    row[e, 1:] += model.covariance[g, d]
    change = change.reshape(values.size, -1)
    # A tie's number is that of its first slot.
    rows = change - np.where(slots.pinned.reshape(-1, 1), 0, change[slots.tie.ravel()])
    sizes, directions = np.linalg.eigh(rows.T @ rows)
    if sizes[0] > 1e-9:
        return
    loose = (directions[:, sizes <= 1e-9] ** 2).sum(1).reshape(n_groups, dims, 1 + dims)
    # Name the earliest group, and a rotation before the changes of unit that come with it.
    rotation = np.hstack([np.zeros((dims, 1)), 1 - np.eye(dims)])
    earliness = np.arange(n_groups, 0, -1)[:, None, None]
    urgency = (loose > 1e-6) * (loose + 2 * rotation + 4 * earliness)
    g, d, e = np.unravel_index(urgency.argmax(), loose.shape)
    names = slots.factors.names
    where = f" in group {slots.coding.groups[g]!r}" * (n_groups > 1)
    if e == 0:
        problem = f"the origin of {names[d]!r}{where}. Fix its mean or an intercept"
    elif e == d + 1:
        problem = f"the unit of {names[d]!r}{where}. Fix its variance or a slope"
    else:
        problem = (
            f"where {names[d]!r} ends and {names[e - 1]!r} begins{where}. Give each an item of its "
            "own, or fix their covariance at 0"
        )
    raise ValueError(
        f"The model is not identified: nothing sets {problem}"
        + (", or make some items invariant." if n_groups > 1 else ".")
    )


def require_every_option(coding: Coding, data: Responses, items: list) -> None:
    """A family of one's own, or constrained intercepts, cannot take an option to its limit."""
    if not items or len(coding.groups) == 1:
        return
    absent = coding.mask & ~unseen.chosen(coding, data)
    for cell in coding.unseen:
        absent[cell] = False
    for g, j in np.argwhere(absent.any(2)):
        if (name := coding.names[j]) in items:
            label, codes = coding.groups[g], compress(coding.items[j].labels, absent[g, j])
            raise ValueError(
                f"Nobody in group {label!r} answered {listing(codes)} to {name!r}, so the item "
                "cannot have these parameters of its own there. List it in invariant=, or merge "
                "that option with a neighbour."
            )
