"""Drives the surprisal paper's estimation cycle."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array
from numpy.typing import ArrayLike

from jaxirt import core
from jaxirt.core.cycle import CELLS
from jaxirt.data import packing
from jaxirt.data.codes import listing
from jaxirt.data.coding import Coding
from jaxirt.data.responses import Responses
from jaxirt.fitting.curves import index_rows
from jaxirt.fitting.programs import compiled
from jaxirt.fitting.progress import progress

MAX_BINS = 256


class Bins(NamedTuple):
    """What the last cycle's curves were fitted to; the fields are those of `core.Cycle`."""

    edges: np.ndarray
    centres: np.ndarray
    counts: np.ndarray
    binned: np.ndarray


class Cycles(NamedTuple):
    """The last cycle's curves, with a group axis, and what else is kept of the run."""

    grouped: core.Model
    shares: np.ndarray
    bins: Bins
    n_persons: float
    trace: pd.DataFrame
    trouble: str
    reversed_items: list


def default_bins(n_persons: float, basis: core.Basis) -> int:
    """The paper's rule, but always more bins than splines."""
    per_bin = 50 if n_persons >= 500 else 25
    return max(round(n_persons / per_bin) if n_persons < 10_000 else 50, basis.size + 1)


def run_cycles(
    data: Responses,
    coding: Coding,
    basis: core.Basis,
    *,
    n_bins: int | None,
    cycles: int,
    penalty: float,
    seed: int,
    start: ArrayLike | None,
) -> Cycles:
    # Each person breaks their own ties, so a row with a frequency is unrolled.
    people = data.unrolled()
    options, weights = coding.options(people), people.row_weights()
    patterns, position = packing.pack(options, coding.n_options, weights, merge=False)
    n_persons = packing.n_persons(patterns)
    n_bins = default_bins(n_persons, basis) if n_bins is None else n_bins
    if not basis.size <= n_bins <= min(MAX_BINS, n_persons / 5):
        raise ValueError(
            f"The cycle needs at least as many bins as splines, at most {MAX_BINS}, and five "
            f"people to a bin. Here: {basis.size} splines, {n_bins} bins, {n_persons:g} people."
        )
    index, ends, trend = _start(patterns, coding.mask, coding.ranks, coding.scores, np.array(seed))
    if start is not None:
        given = index_rows(start)
        if len(given) != len(data):
            raise ValueError(f"start has {len(given)} indices for {len(data)} rows.")
        index = np.zeros(patterns.weights.size)
        index[position] = given.repeat(data.counts().astype(int))
    shares = np.pad(np.full(CELLS, 1 / CELLS), 1)
    settings = {
        "ends": ends,
        "basis": basis,
        "n_bins": np.array(n_bins),
        "max_bins": next(size for size in (24, 64, MAX_BINS) if size >= n_bins),
        "penalty": np.array(penalty, float),
    }
    # On small data a call costs a good part of a cycle, so ten go into one.
    batch = 10 if cycles % 10 == 0 and len(people) <= 50_000 else 1
    history, last = [], None
    with progress("Cycling", cycles) as bar:
        for _ in range(cycles // batch):
            last, trace = _repeat(patterns, coding.mask, index, shares, batch, **settings)
            index, shares = last.indices, last.shares
            history.extend(trace)
            bar.update(batch)
    assert last is not None
    numbers, moments = pd.RangeIndex(1, cycles + 1, name="cycle"), (np.zeros(1), np.eye(1))
    rough = [name for name, done in zip(coding.names, last.smoothed, strict=True) if not done]
    trends = zip(coding.items, trend[:, 0], strict=True)
    return Cycles(
        grouped=jax.tree.map(lambda x: x[None], core.Model(last.items, *moments)),  # pyright: ignore
        shares=last.shares,
        bins=Bins(*(getattr(last, name) for name in Bins._fields)),
        n_persons=n_persons,
        trace=pd.DataFrame(np.array(history), numbers, ["mean_surprisal", "scope"]),
        trouble=f"the smoother stopped short for {listing(rough)}" if rough else "",
        reversed_items=[item.name for item, slope in trends if item.ordered and slope < 0],
    )


def bin_table(coding: Coding, last: Bins) -> pd.DataFrame:
    """The points that the last cycle's curves were fitted to, with surprisal in M-bits."""
    item, option, number = np.nonzero(np.isfinite(last.binned))
    edges, counts = last.edges, last.counts.round(6)
    columns = {
        "bin": number + 1,
        "lower": edges[number],
        "upper": edges[number + 1],
        "centre": last.centres[number],
        "count": counts[item, option, number],
        "proportion": counts[item, option, number] / counts.sum(1)[item, number],
        "surprisal": last.binned[item, option, number] / np.log(coding.n_options[item]),
    }
    first = np.cumsum(coding.n_options) - coding.n_options
    return pd.DataFrame(columns, coding.columns()[first[item] + option]).reset_index()


@functools.partial(compiled, hot=True)
def _repeat(
    data: core.Patterns, mask: Array, index: Array, shares: Array, times: int, **settings: Any
) -> tuple[core.Cycle, Array]:
    """The last of several cycles, and each one's mean F in nats and scope in bits."""

    def once(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], core.Cycle]:
        result = core.cycle(data, mask, *state, **settings)
        return (result.indices, result.shares), result

    every = jax.lax.scan(once, (index, shares), length=times)[1]
    trace = jnp.stack([every.mean_surprisal, every.scope / jnp.log(2)], axis=1)
    return jax.tree.map(lambda x: x[-1], every), trace


@compiled
def _start(
    data: core.Patterns, mask: Array, ranks: Array | None, scores: Array, seed: Array
) -> tuple[Array, Array, Array]:
    """Ranks of sum scores, in which items that run against the rest count backwards.

    An item without a scored answer counts as its mean. Also returns the end of the index for people
    with the lowest or highest possible score, and the items' starting slopes.
    """
    start = core.moment_start(data, mask, ranks)
    shares = start.shares * jnp.isfinite(scores)
    mean = jnp.nansum(shares * scores, axis=1) / shares.sum(1)
    backwards = (start.slope < 0) & (ranks is None)
    scores = (scores - mean[:, None]) * jnp.where(backwards, -1, 1)
    extremes = (scores - end(scores, axis=1, keepdims=True) for end in (jnp.nanmin, jnp.nanmax))
    lookup = data.lookup(jnp.nan_to_num(jnp.stack([scores, *extremes], axis=2)))
    total, above_lowest, below_highest = data.map(lambda chunk: chunk.total(lookup).T).T
    ends = jnp.where(above_lowest < 1e-9, 0, jnp.where(below_highest > -1e-9, 100, jnp.nan))
    index = core.jittered_ranks(total, data.weights.ravel(), key=jax.random.key(seed))
    return index, ends, start.slope
