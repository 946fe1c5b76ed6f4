"""Options that one group never chose, in items that have parameters of their own there.

The likelihood is then highest where the option has no probability in that group, so the
coefficients that would run off to that limit are put there, and are not counted.
"""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

import jax
import numpy as np
import scipy

from jaxirt import core
from jaxirt.data.codes import listing
from jaxirt.data.coding import Coding
from jaxirt.data.notices import notify
from jaxirt.data.responses import Responses
from jaxirt.fitting import families as named
from jaxirt.fitting.slots import Slots

# A logit that leaves no probability to speak of.
FAR = 30.0
# The same where options compete, and a logit adds up the slopes and intercepts of many steps.
FURTHER = 300.0


def chosen(coding: Coding, data: Responses) -> np.ndarray:
    """Whether anybody chose each option, by group, item and option."""
    membership, weights = coding.membership(data), data.row_weights()
    n_groups, size = len(coding.groups), coding.mask.shape[1] + 1
    first = 1 + size * (np.zeros(len(data), int) if membership is None else membership.astype(int))
    counts = [
        np.bincount(first[own] + x, weights[own], n_groups * size) for own, x in coding.listed(data)
    ]
    return np.array(counts).reshape(-1, n_groups, size).swapaxes(0, 1)[..., 1:] > 0


def marked(
    coding: Coding,
    data: Responses,
    families: Sequence,
    shared: np.ndarray,
    known: Collection,
    options: Mapping,
) -> Coding:
    """The coding with its `unseen` options. `known` are the anchors, `options` those of `fit`."""
    if len(coding.groups) == 1:
        return coding
    seen, fixed = chosen(coding, data), options["fixed"] or {}
    if shared.any() and not (known or fixed or options["equal"]):
        _require_links(coding, seen[:, shared])
    selectors = [*fixed, *(selector for tie in options["equal"] for selector in tie)]
    held = {*known, *(x[0] for x in selectors if tuple(x[1:2]) == ("intercept",))}
    own = [
        not (invariant or {name, None} & held) and family in named.NAMED
        for name, family, invariant in zip(coding.names, families, shared, strict=True)
    ]
    unseen, notes = coding.mask & ~seen & np.array(own)[:, None], []
    for g, j in zip(*np.nonzero(unseen.any(2)), strict=True):
        item = coding.items[j]
        codes = listing(item.labels[k] for k in np.flatnonzero(unseen[g, j]))
        notes.append(f"{codes} of {item.name!r} in group {coding.groups[g]!r}")
    if notes:
        notify(f"Options that a group never chose have no probability there: {'; '.join(notes)}.")
    return dataclasses.replace(coding, unseen=tuple(map(tuple, np.argwhere(unseen).tolist())))


def settle(slots: Slots, families: Sequence) -> None:
    """Put the coefficients of unseen options at their limits, once the constraints are settled."""
    for g, j, seen in _by_item(slots.coding):
        mine = slots.exists & (slots.item == j)
        intercepts = np.flatnonzero(mine & (slots.name == "intercept"))
        slopes = np.flatnonzero(mine & (slots.name == "slope"))
        base, at = named.base(families[j]), np.flatnonzero(seen)
        low, high = (at[0], at[-1]) if at.size else (0, 0)
        if base in ("gpcm", "nominal"):
            # Logits are relative to option 0. Without it, the lowest seen option stands in.
            if low:
                slots.value[g, intercepts] += FURTHER - slots.value[g, intercepts[low - 1]]
                slots.shifted[g, intercepts] = True
            limits = {k: -FURTHER for k in range(1, len(seen)) if not seen[k]} | {low: FURTHER}
            for k in set(limits) - {0}:
                slots.pin((g, intercepts[k - 1]), limits[k])
                if base == "nominal":
                    _drop(slots, g, slopes.reshape(len(intercepts), -1)[k - 1], 0.0)
        else:
            slots.pin((g, intercepts[:low]), FAR + np.arange(low)[::-1])
            slots.pin((g, intercepts[high:]), -FAR - np.arange(len(intercepts) - high))
            for below, above in pairwise(at):
                between = g, intercepts[below:above]
                slots.join(between)
                slots.value[between] = slots.value[between].mean()
        if low == high:
            _drop(slots, g, slopes, 0.0)
            _drop(slots, g, np.flatnonzero(mine & (slots.name == "guessing")), -FAR)
            _drop(slots, g, np.flatnonzero(mine & (slots.name == "ceiling")), FAR)


def blanked(report: list[core.Quantity], coding: Coding, families: Sequence) -> list:
    """The report, with NaN for what has no finite estimate because of an unseen option."""
    values = [np.array(quantity.value) for quantity in report]
    for g, j, seen in _by_item(coding):
        for quantity, value in zip(report, values, strict=True):
            if seen.sum() < 2:
                value[g, j] = np.nan
            if seen.sum() < 2 or quantity.axis not in ("steps", "options"):
                continue
            if named.base(families[j]) == "graded":
                finite = (seen.cumsum()[:-1] > 0) & (seen.cumsum()[:-1] < seen.sum())
            else:
                finite = seen[1:] & (seen[:-1] if quantity.name == "difficulty" else seen[0])
            per_option = value.shape[2] // (coding.mask.shape[1] - 1)
            value[g, j, np.flatnonzero(~finite.repeat(per_option))] = np.nan
    structure = jax.tree.structure(report)
    leaves = [x for value, q in zip(values, report, strict=True) for x in (value, q.exists)]
    return jax.tree.unflatten(structure, leaves)


def unlinked(coding: Coding, seen: np.ndarray) -> list:
    """The groups that no chain of invariant items ties to the first, given those items' `chosen`.

    An item ties only groups in which it varies.
    """
    varies = seen.sum(2) > 1
    island = scipy.sparse.csgraph.connected_components(varies @ varies.T)[1]
    return [label for label, n in zip(coding.groups, island, strict=True) if n != island[0]]


def _by_item(coding: Coding) -> list[tuple[int, int, np.ndarray]]:
    """Each group and item that has unseen options, and which of its options were seen."""
    seen = {(g, j): np.ones(coding.n_options[j], bool) for g, j, _ in coding.unseen}
    for g, j, k in coding.unseen:
        seen[g, j][k] = False
    return [(g, j, options) for (g, j), options in seen.items()]


def _drop(slots: Slots, group: int, candidates: np.ndarray, value: float) -> None:
    """Fix the slots, but for those that a constraint determines."""
    for slot in candidates:
        if not slots.pinned[group, slot] and (slots.tie == slots.tie[group, slot]).sum() == 1:
            slots.pin((group, slot), value)


def _require_links(coding: Coding, seen: np.ndarray) -> None:
    if apart := unlinked(coding, seen):
        raise ValueError(
            f"No invariant item links group {listing(apart)} to group {coding.groups[0]!r}: none "
            "has answers that vary in both. Give the groups an invariant item in common, "
            "or use invariant=[] to put each on a scale of its own."
        )
