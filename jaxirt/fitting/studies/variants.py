"""The forms that one model takes over replications, which may each leave some options unused."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.penalties import NO_PRIOR
from jaxirt.data.coding import Coding
from jaxirt.data.responses import Responses
from jaxirt.data.threads import mapper
from jaxirt.fitting import problems
from jaxirt.fitting.slots import Slots
from jaxirt.fitting.specification import Constrained, Specification
from jaxirt.fitting.studies.stacks import Hardware, Stack


class Variant(NamedTuple):
    """The model of the replications `rows`, in which the same options were chosen."""

    rows: np.ndarray
    slots: Slots
    constrained: Constrained


class Prepared(NamedTuple):
    """`start` is by replication. `refusals` says why those of no variant cannot be fitted."""

    stack: Stack
    variants: list[Variant]
    start: np.ndarray
    refusals: dict[int, str]


def replication(data: Responses, number: int, count: int) -> Responses:
    """One of the equal blocks of rows that the data consist of."""
    size = len(data) // count
    return data.take(np.arange(number * size, (number + 1) * size))


def count_unused(data: Responses, coding: Coding) -> int:
    """How many codes, declared or chosen in other replications, a fit had to do without."""
    codes = data.codes | data.categories
    return sum(len(set(codes[i.name]).difference(i.option, i.missing)) for i in coding.items)


def prepare(data: Responses, count: int, model: Specification, hardware: Hardware) -> Prepared:
    """What `fit` would set up for each replication, with its host work done once per variant."""
    pooled = model.coding(data)
    data = data.declared()
    options = pooled.options(data).reshape(len(pooled.items), count, -1).swapaxes(0, 1).copy()
    weights, membership = data.row_weights().reshape(count, -1), pooled.membership(data)
    membership = None if membership is None else membership[: options.shape[2]]
    stack = Stack(options, weights, pooled.n_options, membership, hardware)

    masks, codings, refusals = np.zeros((count, *pooled.mask.shape), bool), [], {}
    ranks = None if pooled.ranks is None else np.full(masks.shape, -1, np.int8)
    for rows in _alike(stack):
        first = replication(data, rows[0], count)
        try:
            coding = model.coding(first)
        except ValueError as error:
            refusals |= dict.fromkeys(rows.tolist(), str(error))
            continue
        width = coding.mask.shape[1]
        masks[rows, :, :width] = coding.mask
        if ranks is not None and coding.ranks is not None:
            ranks[rows, :, :width] = coding.ranks
        for j in np.flatnonzero(coding.n_options < pooled.n_options):
            kept = np.isin(pooled.items[j].labels, coding.items[j].labels)
            options[rows, j] = np.append(kept.cumsum() - 1, -1)[options[rows, j]]
        codings.append((rows, coding, first))
    if not codings:
        return Prepared(stack, [], np.zeros((count, 0)), refusals)

    every = np.sort(np.concatenate([rows for rows, _, _ in codings]))
    initial = stack.map(_initial, every, lambda rows: take((masks, ranks), rows), model.builder)
    found = []
    for rows, coding, first in codings:
        at = np.searchsorted(every, rows)
        slots = Slots(coding, model.factors, *take(initial, at[0]))
        try:
            found.append((Variant(rows, slots, model.constrain(slots, first)), initial[1][0][at]))
        except ValueError as error:
            refusals |= dict.fromkeys(rows.tolist(), str(error))
    length = max((len(variant.constrained.start) for variant, _ in found), default=0)
    start, variants = np.zeros((count, length)), []
    for variant, coefficients in found:
        variants.append(variant := _lengthened(variant, length))
        start[variant.rows] = _starts(variant, coefficients)
    return Prepared(stack, variants, start, refusals)


def take(tree: Any, rows: Any) -> Any:
    return jax.tree.map(lambda x: x[rows], tree)


def _alike(stack: Stack) -> list[np.ndarray]:
    """The replications, sorted by which options each group chose."""
    membership, (count, n_items, n_persons) = stack.membership, stack.options.shape
    # Blocks of about a million answers stay in the cache from one option to the next.
    size = 1 + 2**20 // (n_items * n_persons)

    def chosen_in(first: int) -> np.ndarray:
        options, weights = (x[first : first + size] for x in (stack.options, stack.weights))
        groups = [options if weights.all() else np.where(weights[:, None] > 0, options, -1)]
        if membership is not None:
            groups = [groups[0][..., membership == g] for g in range(membership.max() + 1)]
        return np.hstack([(x == k).any(2) for x in groups for k in range(stack.n_options.max())])

    chosen = np.vstack([*mapper(count * n_persons)(chosen_in, range(0, count, size))])
    kinds: dict[bytes, list[int]] = {}
    for number, row in enumerate(chosen):
        kinds.setdefault(row.tobytes(), []).append(number)
    return [np.array(rows) for rows in kinds.values()]


def _lengthened(variant: Variant, length: int) -> Variant:
    """Pad the parameter vector, and its priors with ones of no kind."""
    parameters, start, penalty = variant.constrained
    extra = 0, length - len(start)
    if penalty is not None:
        fields = (penalty.kind, NO_PRIOR), (penalty.a, 0), (penalty.b, 1)
        padded = [np.pad(x, extra, constant_values=fill) for x, fill in fields]
        penalty = jax.tree.structure(penalty).unflatten(padded)
    return variant._replace(constrained=Constrained(parameters, np.pad(start, extra), penalty))


def _starts(variant: Variant, coefficients: np.ndarray) -> np.ndarray:
    """The first replication's start, moved by each one's own difference from it."""
    slots, start = variant.slots, variant.constrained.start
    group, slot = np.nonzero(~slots.pinned[:, : slots.n_own])
    index, moves = slots.index[group, slot], np.zeros((len(start), len(coefficients)))
    np.add.at(moves, index, (coefficients - coefficients[0]).reshape(len(coefficients), -1).T[slot])
    return start + moves.T / np.bincount(index, minlength=len(start)).clip(min=1)


def _initial(data: core.Patterns, _: Array, own: tuple, build: Any) -> tuple:
    return problems.initial(dataclasses.replace(data, single=False), own[0], own[1], build)[:2]
