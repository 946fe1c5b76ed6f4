"""Reliability, and the conversion of sum scores."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.linear import contract
from jaxirt.data.coding import Coding
from jaxirt.fitting.checks.item_fit import by_points
from jaxirt.fitting.checks.subject import Subject, require_room
from jaxirt.fitting.precision import compiled


def reliability(
    model: core.Model, grid: core.Grid, coding: Coding, factors: tuple, subject: Subject | None
) -> pd.DataFrame:
    marginal = _marginal(model, grid)
    empirical = np.full(marginal.shape, np.nan)
    if subject is not None:
        persons, (theta, se) = subject.scored()
        weights = np.asarray(persons.patterns.weights)
        for g in np.flatnonzero(np.asarray(persons.patterns.size) > 1):
            w = (weights * (np.asarray(persons.patterns.group) == g)[:, None]).ravel()
            spread = w @ (theta - w @ theta / w.sum()) ** 2 / (w.sum() - 1)
            empirical[g] = spread / (spread + w @ se**2 / w.sum())
    rows = pd.MultiIndex.from_product([coding.groups, factors], names=["group", "factor"])
    table = pd.DataFrame({"marginal": marginal.ravel(), "empirical": empirical.ravel()}, rows)
    return table if len(coding.groups) > 1 else table.droplevel("group")


def sum_score_table(
    model: core.Model, grid: core.Grid, coding: Coding, subject: Subject | None
) -> pd.DataFrame:
    """Of the first group."""
    scores = coding.scores
    lowest = np.nanmin(scores, axis=1, keepdims=True)
    if (scores != scores.round())[coding.mask].any():
        raise ValueError(
            "A table of sum scores needs whole-number codes or weights for every option."
        )
    points = np.nan_to_num(scores - lowest).astype(int)
    require_room("The table of sum scores", 4.0 * len(points) * points.max() * len(grid.nodes))
    share, eap, se = _conversion(model.group(0), points, grid, int(points.max()) + 1)
    seen = np.full(len(share), np.nan)
    if subject is not None and subject.data.weights is None:
        options, counts = subject.complete("The table")[0]
        total = sum(row[answers] for row, answers in zip(points, options, strict=True))
        seen = np.bincount(total, counts, len(share))
    columns = {"eap": eap, "se": se, "t_score": 50 + 10 * eap, "t_se": 10 * se}
    columns |= {"observed": seen, "expected": share * seen.sum(), "share": share}
    rows = pd.Index(int(lowest.sum()) + np.arange(len(share)), name="sum_score")
    return pd.DataFrame(columns, rows)[share > 0]


@compiled
def _marginal(model: core.Model, grid: core.Grid) -> Array:
    """One less the mean of `(information + prior precision)^-1` over the population's variance."""

    def group(model: core.Model) -> Array:
        theta, w = model.trait(grid.nodes), jnp.exp(grid.log_weights)[:, None]
        centred = theta - (w * theta).sum(0, keepdims=True)
        covariance = contract("qd,qe->de", w * centred, centred)
        precision = core.information(model.items, theta).sum(0) + jnp.linalg.inv(covariance)[None]
        error = (w * jnp.diagonal(jnp.linalg.inv(precision), axis1=1, axis2=2)).sum(0)
        return 1 - error / jnp.diag(covariance)

    return jax.vmap(group)(model)


@compiled
def _conversion(model: core.Model, points: Array, grid: core.Grid, n_points: int) -> tuple:
    theta, w = model.trait(grid.nodes)[:, 0], jnp.exp(grid.log_weights)
    given = core.sum_score_probabilities(by_points(model, points, grid, n_points))
    share, first, second = contract("sq,mq->ms", given, jnp.stack([w, w * theta, w * theta**2]))
    return share, first / share, jnp.sqrt(second / share - (first / share) ** 2)
