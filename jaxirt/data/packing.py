"""From option numbers to the core's chunks, in a few fixed sizes."""

from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from jaxirt.core.patterns import MISSING, Patterns

# (chunks, persons in each). Unused chunks cost no time, so the steps can be wide, and a new sample
# size seldom compiles anything. Past the last, the number of chunks doubles.
LAYOUTS = ((15, 448), (13, 2048), (65, 2048), (325, 2048))
NARROW = 52, 128


class Packed(NamedTuple):
    """Patterns, and where each input row went."""

    patterns: Patterns
    position: np.ndarray


def pack(
    options: np.ndarray,
    n_options: np.ndarray,
    weights: np.ndarray,
    *,
    membership: np.ndarray | None = None,
    n_groups: int = 1,
    merge: bool = True,
    narrow: bool = False,
) -> Packed:
    """Chunk option numbers, items by persons.

    With `merge`, equal rows are worked on once. `narrow` keeps the chunks small at any sample size,
    for rules with many nodes.
    """
    n_items, n_rows = options.shape
    n_chunks, size = _layout(n_rows, n_groups, narrow)
    incomplete = options.min(1) == MISSING
    if incomplete.all():
        weights = weights * (options.max(0) != MISSING)
    merge &= np.log2(n_options + incomplete).sum() < 1.5 * np.log2(n_rows) + 3

    answers, shares = np.zeros((n_chunks, n_items, size), np.int8), np.zeros(n_chunks * size)
    group, position = np.full(n_chunks, -1), np.empty(n_rows, int)
    totals, answered, first = np.zeros(n_groups), np.zeros((n_groups, n_items)), 0
    for number in range(n_groups):
        rows = np.s_[:] if membership is None else membership == number
        own, weight = options[:, rows], weights[rows]
        place = np.arange(len(weight))
        if merge:
            own, weight, place = _merged(own, n_options, weight)
        count = -(-len(weight) // size)
        block = np.zeros((n_items, count * size), np.int8)
        block[:, : len(weight)] = own
        answers[first : first + count] = block.reshape(n_items, count, size).swapaxes(0, 1)
        shares[first * size :][: len(weight)] = weight
        group[first : first + count], position[rows] = number, first * size + place
        totals[number] = answered[number] = weight.sum()
        for j in np.flatnonzero(incomplete):
            answered[number, j] = weight[own[j] != MISSING].sum()
        first += count

    # Small data always get the columns for missing answers: there, compiling costs more than they.
    small = (n_chunks, size) in (LAYOUTS[0], NARROW)
    # Short arrays stay on the host: a call moves them faster than `device_put` does.
    bulk = answers, shares.reshape(n_chunks, size)
    fields: list[Any] = [
        *(bulk if small else jax.device_put(bulk)),
        group,
        *_columns(n_options, incomplete | small),
        totals,
        answered,
    ]
    return Packed(Patterns(*fields), position)


def n_persons(patterns: Patterns) -> float:
    """How many people gave an answer."""
    return float(np.asarray(patterns.size).sum())


def _layout(n_rows: int, n_groups: int, narrow: bool) -> tuple[int, int]:
    layouts = [NARROW] if narrow else LAYOUTS

    def enough(n_chunks: int, size: int) -> bool:
        # Each group after the first can leave one more chunk partly empty.
        return n_rows <= (n_chunks - n_groups + 1) * size

    n_chunks, size = next((layout for layout in layouts if enough(*layout)), layouts[-1])
    while not enough(n_chunks, size):
        n_chunks *= 2
    return n_chunks, size


def _merged(
    options: np.ndarray, n_options: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    number = np.zeros(len(weights), np.int64)
    for row, count in zip(options, n_options, strict=True):
        number = number * (count + 1) + row
    position, distinct = pd.factorize(number)
    example = np.empty(len(distinct), int)
    example[position] = np.arange(len(position))
    return options[:, example], np.bincount(position, weights), position


def _columns(n_options: np.ndarray, incomplete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The item and option of each one-hot column."""
    exists = np.arange(n_options.max()) < n_options[:, None]
    exists[:, 0] = incomplete
    item, option = np.nonzero(exists)
    option[option == 0] = MISSING
    # Spare columns keep the shape when an option goes unused. Option 0 changes nothing.
    spare = np.zeros(-len(item) % len(n_options), int)
    return np.concatenate([item, spare]), np.concatenate([option, spare]).astype(np.int8)
