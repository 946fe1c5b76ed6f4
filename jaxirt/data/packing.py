"""From option numbers to the core's chunks, in a few fixed sizes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from jaxirt.core.forms.bundles import fastest_form
from jaxirt.core.forms.form import MISSING
from jaxirt.core.forms.one_hot import OneHot
from jaxirt.core.patterns import Patterns

# (chunks, persons in each). Unused chunks cost no time, so the steps can be wide, and a new sample
# size seldom compiles anything. Past the last, the number of chunks doubles.
LAYOUTS = ((15, 448), (13, 2048), (33, 4096), (165, 4096))
NARROW = 52, 128
# A stack of replications multiplies the padding, and its sample sizes tend to be round numbers.
STACKED = 17, 256
# A CPU wants chunks that fit its cache, and an accelerator few and large ones: up to this many
# one-hot entries.
WIDE, MAX_ENTRIES = ((4, 2048), (5, 16_384), (9, 65_536)), 2**25
# There, the spare chunks of a stack would all have to be sent, and so it has few.
WIDE_STACKED = (1, 512), (1, 1024), (1, 2048)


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
    """Chunk option numbers, items by persons, or a stack of such tables with a stack of weights.

    With `merge`, equal rows are worked on once. `narrow` keeps the chunks small at any sample size,
    for rules with many nodes.
    """
    *stack, n_items, n_rows = options.shape
    n_chunks, size = _layout(n_rows, n_groups, _layouts(int(n_options.sum()), narrow, bool(stack)))
    incomplete = (options.min(-1) == MISSING).reshape(-1, n_items).any(0)
    if incomplete.all():
        weights = weights * (options.max(-2) != MISSING)
    merge &= not stack and np.log2(n_options + incomplete).sum() < 1.5 * np.log2(n_rows) + 3

    answers = np.zeros((*stack, n_chunks, n_items, size), np.int8)
    shares = np.zeros((*stack, n_chunks * size))
    group, position, first = np.full(n_chunks, -1), np.empty(n_rows, int), 0
    totals, answered = np.zeros((*stack, n_groups)), np.zeros((*stack, n_groups, n_items))
    for number in range(n_groups):
        rows = np.s_[:] if membership is None else membership == number
        own, weight = options[..., rows], weights[..., rows]
        place = np.arange(weight.shape[-1])
        if merge:
            own, weight, place = _merged(own, n_options, weight)
        length = weight.shape[-1]
        count = -(-length // size)
        for chunk in range(count):
            block = own[..., chunk * size : (chunk + 1) * size]
            answers[..., first + chunk, :, : block.shape[-1]] = block
        shares[..., first * size : first * size + length] = weight
        group[first : first + count], position[rows] = number, first * size + place
        totals[..., number] = weight.sum(-1)
        answered[..., number, :] = totals[..., number, None]
        if incomplete.any():
            answered[..., number, :] = np.einsum("...jn,...n->...j", own != MISSING, weight)
        first += count

    # Small data always get the columns for missing answers: there, compiling costs more than they.
    small = (n_chunks, size) in (LAYOUTS[0], NARROW, WIDE[0])
    product, gaps = _one_hot(n_options, incomplete | small), bool(small or incomplete.any())
    form = fastest_form(answers.shape, int(n_options.max()), product, gaps=gaps)
    # Short arrays stay on the host: a call moves them faster than `device_put` does.
    bulk = answers, shares.reshape(*stack, n_chunks, size)
    fields: Any = *(bulk if small or stack else jax.device_put(bulk)), group, form, totals, answered
    return Packed(Patterns(*fields), position)


def n_persons(patterns: Patterns) -> float:
    """How many people gave an answer; in a stack, on average."""
    return float(np.asarray(patterns.size).sum(-1).mean())


def is_small(patterns: Patterns) -> bool:
    """Whether a pass takes so little time that compiling it matters more."""
    return patterns.weights.shape == LAYOUTS[0] and patterns.form.n_columns <= 320


def _layouts(n_columns: int, narrow: bool, stacked: bool) -> Sequence[tuple[int, int]]:
    if narrow:
        return [NARROW]
    if jax.default_backend() == "cpu":
        return [STACKED, *LAYOUTS[1:]] if stacked else LAYOUTS
    if stacked:
        return WIDE_STACKED
    return [WIDE[0], *(layout for layout in WIDE[1:] if layout[1] * n_columns <= MAX_ENTRIES)]


def _layout(n_rows: int, n_groups: int, layouts: Sequence[tuple[int, int]]) -> tuple[int, int]:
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


def _one_hot(n_options: np.ndarray, incomplete: np.ndarray) -> OneHot:
    exists = np.arange(n_options.max()) < n_options[:, None]
    exists[:, 0] = incomplete
    item, option = np.nonzero(exists)
    option[option == 0] = MISSING
    # Spare columns keep the shape when an option goes unused. Option 0 changes nothing.
    spare = np.zeros(-len(item) % len(n_options), int)
    columns: Any = np.concatenate([item, spare]), np.concatenate([option, spare]).astype(np.int8)
    return OneHot(*columns)
