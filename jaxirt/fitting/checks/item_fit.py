"""Item fit: S-X2, infit and outfit."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import scipy
from jaxtyping import Array

from jaxirt import core
from jaxirt.data.notices import notify
from jaxirt.fitting.checks.memory import require_room
from jaxirt.fitting.checks.multiplicity import false_discovery
from jaxirt.fitting.checks.selection import CAUSE, selected
from jaxirt.fitting.checks.subject import Subject, scores
from jaxirt.fitting.checks.sum_scores import by_points, totals
from jaxirt.fitting.programs import compiled

MIN_EXPECTED = 1.0


def item_fit(subject: Subject) -> pd.DataFrame:
    points, n_nodes = subject.points, len(subject.grid.nodes)
    n_items, most = len(points), int(points.max())
    n_totals = n_items * most + 1
    require_room("S-X2", n_totals * (6 * n_items**0.5 * n_nodes + 8 * points.size))
    persons, rule = subject.persons()
    joint, squares = _items(subject.model, persons.patterns, rule, points, subject.grid, most + 1)
    columns = _s_x2(subject, joint) | squares._asdict()
    columns["n"] = np.asarray(persons.patterns.answered).sum(0)
    return pd.DataFrame(columns, subject.coding.index())


def _s_x2(subject: Subject, joint: np.ndarray) -> dict:
    """Orlando and Thissen's test, summed over the groups, from their `core.rest_score_tables`."""
    points, (_, n_items, size, n_totals) = subject.points, joint.shape
    statistic, cells, n = np.zeros(n_items), np.zeros(n_items), 0.0
    unlike = selected(subject)[1]
    groups = subject.complete() if subject.data.weights is None and not unlike else []
    for g, (options, counts) in enumerate(groups):
        own, total = totals(subject.coding, points, options)
        total, weights = total * np.intp(size), None if subject.data.frequency is None else counts
        expected, seen = tables = np.zeros((2, n_items, n_totals, size))
        for j, row in enumerate(own):
            seen[j].flat = np.bincount(total + row, weights, n_totals * size)
        for k in range(size):
            expected[:, k:, k] = joint[g, :, k, : n_totals - k]
        expected *= seen.sum(2, keepdims=True) / expected.sum(2, keepdims=True).clip(min=1e-300)
        part, free = _pearson(_pool_totals(tables, points.max(1)))
        statistic, cells, n = statistic + part, cells + free, n + counts.sum()
    # Right and wrong use up only one option's worth of a keyed item's parameters.
    df = cells - subject.item_parameters * points.max(1) / (subject.coding.n_options - 1)
    df[~(df > 0)] = np.nan
    if unlike:
        notify(f"S-X2 is left out: the people who answered every item {CAUSE}.")
    elif np.isnan(df).any():
        notify(
            "S-X2 has no p-value for some items. It needs more cells than the item has parameters, "
            "rows that answer every item, and no sampling weights."
        )
    statistic[cells == 0] = np.nan
    p = scipy.special.chdtrc(df, statistic)
    return {
        "s_x2": statistic,
        "df": df,
        "p": p,
        "p_adjusted": false_discovery(p),
        "rmsea": np.sqrt(np.maximum(statistic - df, 0) / (df * max(n - 1, 1))),
        "n_s_x2": np.full(n_items, n),
    }


def _pool_totals(tables: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Pool neighbouring totals until two cells of each row expect enough people.

    `tables` holds expected and observed counts by item, total and points; `most` is each item's
    highest number of points. The lowest and highest totals leave an item no choice, and are
    dropped. Those near them rule out some options, and are pooled as Kang and Chen (2008) do.
    """
    tables, total = tables[:, :, 1 : most.sum()], np.arange(1, most.sum())[:, None]
    can_end = (total >= most) & ((total < most.sum() - most) | (total == total[-1]))
    pool, pools, held = np.zeros(can_end.shape, int), np.zeros(len(most), int), 0 * tables[0, :, 0]
    for t, row in enumerate(tables[0].swapaxes(0, 1)):
        held += row
        ends = can_end[t] & ((held >= MIN_EXPECTED).sum(1) > 1)
        pool[t], pools, held[ends] = pools, pools + ends, 0
    pool = np.minimum(pool, (pools - 1).clip(min=0)).T
    cell = (np.arange(len(most))[:, None] * len(total) + pool)[..., None] * tables.shape[3]
    cell = (cell + np.arange(tables.shape[3])).ravel()
    return np.array([np.bincount(cell, x.ravel(), x.size).reshape(x.shape) for x in tables])


def _pearson(tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each item's statistic and free cells, after thin cells join their thinner neighbours."""
    cells, size = tables.reshape(2, -1, tables.shape[3]), tables.shape[3]
    rows, column = np.arange(cells.shape[1]), np.arange(size)
    for _ in range(size - 1):
        sizes = np.where(cells[0, rows] > 0, cells[0, rows], np.inf)
        thin = (sizes.min(1) < MIN_EXPECTED) & (np.isfinite(sizes).sum(1) > 1)
        rows, sizes = rows[thin], sizes[thin]
        at, live = sizes.argmin(1), np.isfinite(sizes).cumsum(1)
        beside = np.abs(live - live[column == at[:, None]][:, None]) == 1
        cells[:, rows, np.where(beside, sizes, np.inf).argmin(1)] += cells[:, rows, at]
        cells[:, rows, at] = 0
    expected, seen = cells.reshape(tables.shape)
    terms = np.divide((seen - expected) ** 2, expected, np.zeros_like(seen), where=expected > 0)
    return terms.sum((1, 2)), ((expected > 0).sum(2) - 1).clip(min=0).sum(1)


@compiled
def _items(
    model: core.Model,
    data: core.Patterns,
    rule: core.Rule,
    points: Array,
    grid: core.Grid,
    n_points: int,
) -> tuple[Array, core.MeanSquares]:
    def tables(group: core.Model) -> Array:
        p = by_points(group, points, grid, n_points)
        return core.rest_score_tables(p, jnp.exp(grid.log_weights))

    theta = scores(model, data, rule).theta
    return jax.lax.map(tables, model), core.mean_squares(model, data, theta, points.astype(float))
