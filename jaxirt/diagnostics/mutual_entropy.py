"""Joint and mutual entropy of item pairs, overall and among people of like index."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.forms.form import MISSING
from jaxirt.core.patterns import Chunk
from jaxirt.data.columns import aligned
from jaxirt.data.packing import pack
from jaxirt.data.responses import Responses, as_responses
from jaxirt.fitting import index_scores
from jaxirt.fitting.checks.memory import require_room
from jaxirt.fitting.checks.multiplicity import false_discovery
from jaxirt.fitting.precision import float64
from jaxirt.fitting.programs import compiled
from jaxirt.fitting.progress import progress
from jaxirt.fitting.results import Fit
from jaxirt.fitting.units import Base, nats_per_unit


class _Table(NamedTuple):
    names: pd.Index
    options: np.ndarray
    n_options: np.ndarray


def mutual_entropy(
    data: Any, *, by: Any = None, n_groups: int = 5, base: Base = "e"
) -> pd.DataFrame:
    """The entropy that each pair of items shares. The diagonal is each item's own entropy.

    Without `by`, the result is items by items. With a fit, or a score for each row, people are
    cut into `n_groups` by the percent rank of their index, and the rows are indexed by group and
    item: `.loc["all"]`, then `.loc["0-20%"]` and so on. Tied people stay together, and a group
    that this leaves empty is dropped. A pair uses the people who answered both items.

    >>> table = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 0, 1, 1], "c": [0, 1, 0, 1]})
    >>> mutual_entropy(table, base=2).loc["a"].round(6).tolist()
    [1.0, 1.0, 0.0]
    """
    return _matrices("mutual", data, by, n_groups, base)


def joint_entropy(
    data: Any, *, by: Any = None, n_groups: int = 5, base: Base = "e"
) -> pd.DataFrame:
    """The entropy of each pair's two-way table, laid out like `mutual_entropy`."""
    return _matrices("joint", data, by, n_groups, base)


@float64
def mutual_entropy_test(
    data: Any,
    *,
    by: Fit,
    n_groups: int = 5,
    replications: int = 999,
    seed: int = 0,
    base: Base = "e",
) -> pd.DataFrame:
    """Compare mutual entropies with those of data simulated from the model `by`.

    Mutual entropy is above zero even for independent items, the more so in small groups. Each
    replication draws as many people from the model, removes the same answers, scores and groups
    them afresh, and so has the same bias. The model is not refitted.

    Rows are indexed by group and pair; the group "within" is the mean over the groups, weighted by
    their sizes. `expected` and `sd` describe the replications, `excess` is `observed - expected`,
    `p` is one-sided, and `p_adjusted` controls the false discovery rate within a group.
    """
    if not isinstance(by, Fit) or replications < 2:
        raise ValueError("The test needs a fitted model as by=, and at least 2 replications.")
    data = by.coding.responses(data)
    if data.weights is not None or len(by.coding.groups) > 1:
        raise ValueError("The test takes no sampling weights, and one group: use fit.group(label).")
    data = data.unrolled()
    table = _table(data, by, n_groups)
    patterns = pack(table.options, table.n_options, np.ones(len(data)), merge=False)[0]
    items, axis = by.one_factor()
    mesh, grid = index_scores.index_mesh(items, axis), by._line_grid()
    unit = nats_per_unit(base, table.n_options)
    observed, size = _grouped_by_index(items, patterns, mesh, n_groups)

    valid, total, squares, as_large = np.zeros((4, *observed.shape))
    with progress("Simulating", replications) as bar:
        for number in range(replications):
            draw = _replicate(by.model, grid, patterns, mesh, n_groups, np.array([seed, number]))
            valid += np.isfinite(draw)
            total += np.nan_to_num(draw)
            squares += np.nan_to_num(draw) ** 2
            as_large += draw >= observed - 1e-12
            bar.update()

    expected = total / np.where(valid > 1, valid, np.nan)
    columns = {
        "n": size,
        "observed": observed / unit,
        "expected": expected / unit,
        "sd": np.sqrt((squares - valid * expected**2).clip(min=0) / (valid - 1).clip(min=1)) / unit,
        "excess": (observed - expected) / unit,
        "p": (1 + as_large) / (1 + valid),
    }
    pairs, (first, second), groups = by.coding.pairs(), np.triu_indices(len(table.names), 1), {}
    for number, label in enumerate(["within", *_group_labels(n_groups)]):
        frame = pd.DataFrame({name: x[number, first, second] for name, x in columns.items()}, pairs)
        frame = frame[frame["n"] > 0]
        groups[label] = frame.assign(p_adjusted=false_discovery(frame["p"].to_numpy()))
    return pd.concat(groups, names=["group"])


@float64
def _matrices(kind: str, data: Any, by: Any, n_groups: int, base: Base) -> pd.DataFrame:
    data = by.coding.responses(data) if isinstance(by, Fit) else as_responses(data)
    n_groups = 1 if by is None else n_groups
    table = _table(data, by, n_groups)
    patterns, position = pack(table.options, table.n_options, data.row_weights(), merge=False)
    scores = np.zeros(patterns.weights.size)
    if isinstance(by, Fit):
        by = by.score(data, method="index")["index"].fillna(0)
    if isinstance(by, pd.Series):
        by = aligned(by, data.ids, data.labels, partial=True)
    if by is not None:
        by = np.asarray(by, float)
        if by.shape != (len(data),) or np.isnan(by[table.options.max(0) != MISSING]).any():
            raise ValueError(f"by must be a fit, or one score for each of the {len(data)} ids.")
        scores[position] = np.nan_to_num(by)
    entropies = _entropies(patterns, max(2, int(table.n_options.max())), scores, n_groups)
    values = getattr(entropies, kind) / nats_per_unit(base, table.n_options)
    labels = ["all", *_group_labels(n_groups)]
    frames = {
        label: pd.DataFrame(matrix, table.names, table.names)
        for label, matrix, size in zip(labels, values, entropies.size, strict=True)
        if size.any() or label == "all"
    }
    return frames["all"] if by is None else pd.concat(frames, names=["group"])


def _table(data: Responses, by: Any, n_groups: int) -> _Table:
    """The answers as the model codes them or, without one, as they are."""
    if isinstance(by, Fit):
        table = _Table(by.coding.index(), by.coding.options(data), by.coding.n_options)
    else:
        n_options = np.array([max(2, len(codes)) for codes in data.codes.values()])
        table = _Table(pd.Index(data.items, name="item"), data.answers, n_options)
    if not 1 <= n_groups <= 100:
        raise ValueError(f"n_groups must be between 1 and 100, not {n_groups}.")
    n_columns = len(table.names) * int(table.n_options.max())
    require_room("Mutual entropy", 5 * (n_groups + 1) * n_columns**2)
    return table


def _group_labels(n_groups: int) -> list[str]:
    return [f"{100 * g / n_groups:.3g}-{100 * (g + 1) / n_groups:.3g}%" for g in range(n_groups)]


def _all_and_groups(
    data: core.Patterns, n_options: int, scores: Array, n_groups: int
) -> core.PairEntropies:
    # Rounding keeps people with the same answers tied, whichever chunk scored them.
    ranks = core.percent_ranks(scores.round(9), data.weights.ravel())
    counts = core.pair_counts(data, n_options, (ranks * n_groups / 100).astype(int), n_groups)
    return core.pair_entropies(jnp.concatenate([counts.sum(0, keepdims=True), counts]))


def _within_and_groups(
    items: core.Items, data: core.Patterns, mesh: Array, n_groups: int
) -> tuple[Array, Array]:
    index = core.index_scores(items, data, mesh, mesh).minima.place[:, 0]
    _, mutual, size = _all_and_groups(data, items.mask.shape[1], index, n_groups)
    return mutual.at[0].set(jnp.nansum(mutual[1:] * size[1:], axis=0) / size[0]), size


@functools.partial(compiled, hot=True)
def _replicate(
    model: core.Model, grid: core.Grid, data: core.Patterns, mesh: Array, n_groups: int, seed: Array
) -> Array:
    key = jax.random.fold_in(jax.random.key(seed[0]), seed[1])

    def draw(chunk: Chunk, rows: Array) -> Array:
        trait_key, answer_key = jax.random.split(jax.random.fold_in(key, rows[0]))
        theta = jax.random.choice(
            trait_key, model.trait(grid.nodes), rows.shape, p=jnp.exp(grid.log_weights)
        )
        answers = core.sample(model.items, theta, key=answer_key)
        return jnp.where(chunk.answers.T == MISSING, MISSING, answers)

    answers = data.map(draw, jnp.arange(data.weights.size))
    data = dataclasses.replace(data, answers=answers.reshape(*data.weights.shape, -1).mT)
    return _within_and_groups(model.items, data, mesh, n_groups)[0]


_entropies = compiled(_all_and_groups)
_grouped_by_index = compiled(_within_and_groups)
