"""Item fit (S-X2, infit and outfit) and person fit (Zh)."""

import operator

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array
from scipy.special import chdtrc, ndtr

from jaxirt import core
from jaxirt.core.linear import contract
from jaxirt.data.notices import notify
from jaxirt.fitting.checks.multiplicity import false_discovery
from jaxirt.fitting.checks.subject import Subject, require_room
from jaxirt.fitting.precision import compiled

MIN_EXPECTED = 1.0

_mean_squares = compiled(core.mean_squares)
_standardised_likelihoods = compiled(core.standardised_likelihoods)


def item_fit(subject: Subject) -> pd.DataFrame:
    points = subject.points
    n_totals = len(points) * int(points.max()) + 1
    require_room(
        "S-X2",
        n_totals * (2 * len(points) * len(subject.grid.nodes) + 3 * points.shape[1] * n_totals),
    )
    statistic, cells, n = np.zeros(len(points)), np.zeros(len(points)), 0.0
    groups = [] if subject.data.weights is not None else subject.complete("S-X2")
    for g, (options, counts) in enumerate(groups):
        joint = _joint(subject.model.group(g), points, subject.grid, int(points.max()) + 1)
        own = [row.astype(np.int16)[answers] for row, answers in zip(points, options, strict=True)]
        total = np.sum(own, axis=0, dtype=int)
        for j, rest in enumerate(joint):
            size = points[j].max() + 1
            seen = np.bincount(total * size + own[j], counts, n_totals * size).reshape(-1, size)
            shares = np.column_stack([np.roll(rest[k], k) for k in range(size)])
            expected = shares * (seen.sum(1) / shares.sum(1).clip(min=1e-300))[:, None]
            # The lowest and highest totals leave an item no choice. Those near them rule out some
            # options, and are pooled as Kang and Chen (2008) do.
            top = int(points.max(1).sum())
            starts = np.unique([1, *range(size, top - size + 2)])
            part, free = pearson(*(np.add.reduceat(x[:top], starts) for x in (seen, expected)))
            statistic[j] += part
            cells[j] += free
        n += counts.sum()
    df = cells - subject.item_parameters
    df[~(df > 0)] = np.nan
    if np.isnan(df).any():
        notify(
            "S-X2 has no p-value for some items. It needs more cells than the item has parameters, "
            "rows that answer every item, and no sampling weights."
        )
    statistic[cells == 0] = np.nan
    p, (persons, scores) = chdtrc(df, statistic), subject.scored()
    columns = {"s_x2": statistic, "df": df, "p": p, "p_adjusted": false_discovery(p)}
    columns["rmsea"] = np.sqrt(np.maximum(statistic - df, 0) / (df * max(n - 1, 1)))
    squares = _mean_squares(subject.model, persons.patterns, scores.theta, points.astype(float))
    answered = np.asarray(persons.patterns.answered).sum(0)
    return pd.DataFrame(
        columns | {"n_s_x2": n} | squares._asdict() | {"n": answered}, subject.coding.index()
    )


def person_fit(subject: Subject) -> pd.DataFrame:
    persons, scores = subject.scored()
    zh = persons.by_row(_standardised_likelihoods(subject.model, persons.patterns, scores.theta))
    return persons.table({"zh": zh, "p": ndtr(zh)})


def pearson(seen: np.ndarray, expected: np.ndarray) -> tuple[float, int]:
    """Pearson's statistic of a table of totals by options, and its number of free cells.

    Neighbouring totals are pooled until two cells of the row expect enough people; then, within a
    row, neighbouring options are pooled until every cell does.
    """
    rows = _pooled(np.hstack([expected, seen]).tolist(), expected.shape[1])
    statistic, free, size = 0.0, 0, expected.shape[1]
    for row in rows:
        cells = [[e, o] for e, o in zip(row[:size], row[size:], strict=True) if e > 0]
        while len(cells) > 1 and min(cells)[0] < MIN_EXPECTED:
            at = cells.index(min(cells))
            e, o = cells.pop(at)
            neighbour = min(cells[max(at - 1, 0) : at + 1])
            neighbour[:] = neighbour[0] + e, neighbour[1] + o
        statistic += sum((o - e) ** 2 / e for e, o in cells)
        free += max(len(cells) - 1, 0)
    return statistic, free


def _pooled(rows: list[list[float]], size: int) -> list[list[float]]:
    def enough(row: list[float]) -> bool:
        return sorted(row[:size])[-2] >= MIN_EXPECTED

    pooled = rows[:1]
    for row in rows[1:]:
        if enough(pooled[-1]):
            pooled.append(row)
        else:
            pooled[-1] = list(map(operator.add, pooled[-1], row))
    if len(pooled) > 1 and not enough(pooled[-1]):
        pooled[-2:] = [list(map(operator.add, *pooled[-2:]))]
    return pooled


def by_points(model: core.Model, points: Array, grid: core.Grid, n_points: int) -> Array:
    """The probability of each number of points, by item and node."""
    p = model.items.probabilities(model.trait(grid.nodes))
    return contract("jkq,jkm->jmq", p, jax.nn.one_hot(points, n_points, dtype=p.dtype))


@compiled
def _joint(model: core.Model, points: Array, grid: core.Grid, n_points: int) -> Array:
    return core.rest_score_tables(
        by_points(model, points, grid, n_points), jnp.exp(grid.log_weights)
    )
