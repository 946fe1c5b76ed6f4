"""From option numbers to the core's chunks, in a few fixed sizes."""

from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from jaxirt.core.patterns import MISSING, Patterns

# (chunks, persons in each). Unused chunks cost no time, so the steps can be wide, and a new sample
# size seldom compiles anything. Past the last, the number of chunks doubles.
LAYOUTS = ((52, 128), (13, 2048), (65, 2048), (325, 2048))


class Packed(NamedTuple):
    """Patterns, and where each input row went."""

    patterns: Patterns
    position: np.ndarray


def pack(
    options: np.ndarray, n_options: np.ndarray, weights: np.ndarray, *, merge: bool = True
) -> Packed:
    """Chunk option numbers, items by persons. With `merge`, equal rows are worked on once."""
    n_items, n_rows = options.shape
    n_chunks, chunk_size = _layout(n_rows)
    incomplete = options.min(1) == MISSING
    if incomplete.all():
        weights = weights * (options.max(0) != MISSING)
    position = np.arange(n_rows)
    if merge and np.log2(n_options + incomplete).sum() < 2 * np.log2(n_rows) + 4:
        options, weights, position = _merged(options, n_options, weights)

    n_live = -(-len(weights) // chunk_size)
    rows = np.zeros((n_items, n_live * chunk_size), np.int8)
    rows[:, : len(weights)] = options
    answers = np.zeros((n_chunks, n_items, chunk_size), np.int8)
    answers[:n_live] = rows.reshape(n_items, n_live, chunk_size).swapaxes(0, 1)
    padded_weights = np.zeros(n_chunks * chunk_size)
    padded_weights[: len(weights)] = weights
    answered = np.full(n_items, weights.sum())
    for j in np.flatnonzero(incomplete):
        answered[j] = weights[options[j] != MISSING].sum()

    # Small data always get the columns for missing answers: there, compiling costs more than they.
    small = (n_chunks, chunk_size) == LAYOUTS[0]
    # Short arrays stay on the host: a call moves them faster than `device_put` does.
    bulk = answers, padded_weights.reshape(n_chunks, chunk_size)
    fields: list[Any] = [
        *(bulk if small else jax.device_put(bulk)),
        np.where(np.arange(n_chunks) < n_live, 0, -1),
        *_columns(n_options, incomplete | small),
        weights.sum()[None],
        answered[None],
    ]
    return Packed(Patterns(*fields), position)


def n_persons(patterns: Patterns) -> float:
    """How many people gave an answer."""
    return float(np.asarray(patterns.size).sum())


def _layout(n_rows: int) -> tuple[int, int]:
    for n_chunks, chunk_size in LAYOUTS:
        if n_rows <= n_chunks * chunk_size:
            return n_chunks, chunk_size
    n_chunks, chunk_size = LAYOUTS[-1]
    while n_rows > n_chunks * chunk_size:
        n_chunks *= 2
    return n_chunks, chunk_size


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
