"""From lists of answers to the core's chunks, for people who each answer few of many items."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxirt.core.forms.listed import Entries, Listed
from jaxirt.core.patterns import Patterns
from jaxirt.data.packing import Packed

# Long data stay a list if their table would have more cells than this, and fewer of them filled.
MIN_CELLS, MAX_FILL = 10_000_000, 0.05
MIN_ENTRIES = 16_384


def is_sparse(n_items: int, n_persons: int, n_answers: int) -> bool:
    return n_items * n_persons > max(MIN_CELLS, n_answers / MAX_FILL)


def pack_sparse(
    listed: Sequence[tuple[np.ndarray, np.ndarray]],
    n_options: np.ndarray,
    weights: np.ndarray,
    membership: np.ndarray | None,
    n_groups: int,
) -> tuple[Packed, np.ndarray]:
    """Chunk each item's persons and their options. Also count each person's answers.

    A chunk takes whole persons until it has its fill of either entries or persons.
    """
    person, option = (np.concatenate(x) for x in zip(*listed, strict=True))
    item = np.arange(len(listed)).repeat([len(own) for own, _ in listed])
    lengths = np.bincount(person, minlength=len(weights))
    membership = np.zeros(len(weights), int) if membership is None else membership.astype(int)
    weights = weights * (lengths > 0)
    # Each chunk adds up a whole table, which must not cost more than its entries do.
    capacity = _power_of_two(max(MIN_ENTRIES, n_options.sum()))
    size = _power_of_two(capacity / max(lengths.mean(), 1))

    position, start, groups = np.empty(len(weights), int), np.empty(len(weights), int), []
    for number in range(n_groups):
        rows = np.flatnonzero(membership == number)
        before, first = np.append(0, lengths[rows].cumsum()), 0
        while first < len(rows):
            end = min(np.searchsorted(before, before[first] + capacity, "right") - 1, first + size)
            position[rows[first:end]] = len(groups) * size + np.arange(end - first)
            start[rows[first:end]] = len(groups) * capacity + before[first:end] - before[first]
            groups.append(number)
            first = end
    n_chunks, order = _power_of_two(len(groups)), np.argsort(person, kind="stable")
    place = (start - (lengths.cumsum() - lengths))[person[order]] + np.arange(len(order))
    entries: Any = np.zeros((2, n_chunks, capacity), np.int32)
    entries[1] = size
    entries[0].flat[place] = ((n_options.cumsum() - n_options)[item] + option)[order]
    entries[1].flat[place] = position[person[order]] % size
    cell = membership[person] * len(listed) + item
    columns: Any = np.nonzero(np.arange(n_options.max()) < n_options[:, None])
    fields: list[Any] = [
        *jax.device_put(
            (Entries(*entries), np.bincount(position, weights, n_chunks * size).reshape(-1, size))
        ),
        np.append(groups, np.full(n_chunks - len(groups), -1)),
        Listed(*columns, n_persons=size),
        np.bincount(membership, weights, n_groups),
        np.bincount(cell, weights[person], n_groups * len(listed)).reshape(n_groups, -1),
    ]
    return Packed(Patterns(*fields), position), lengths


def _power_of_two(least: float) -> int:
    return 1 << (int(np.ceil(least)) - 1).bit_length()
