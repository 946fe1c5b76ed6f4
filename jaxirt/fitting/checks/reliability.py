"""Reliability, and the conversion of sum scores."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.linear import contract
from jaxirt.fitting.checks.item_fit import by_points
from jaxirt.fitting.checks.subject import Subject, require_room, totals
from jaxirt.fitting.programs import compiled

_COLUMNS = pd.Index(["eap", "se", "t_score", "t_se", "observed", "expected", "share"])


def reliability(subject: Subject) -> pd.DataFrame:
    model, grid, coding, factors = subject.model, subject.grid, subject.coding, subject.factors
    marginal = _marginal(model, grid)
    empirical = np.full(marginal.shape, np.nan)
    if subject.given is not None:
        persons, (theta, se) = subject.scored()
        patterns = persons.patterns
        for g in np.flatnonzero(np.asarray(patterns.size) > 1):
            own = np.asarray(patterns.group) == g
            w, mean, sd = (
                np.reshape(x, (*patterns.weights.shape, -1))[own]
                for x in (np.asarray(patterns.weights), theta, se)
            )
            n = w.sum()
            spread = (w * (mean - (w * mean).sum((0, 1)) / n) ** 2).sum((0, 1)) / (n - 1)
            empirical[g] = spread / (spread + (w * sd**2).sum((0, 1)) / n)
    rows = pd.Index(factors, name="factor")
    if len(coding.groups) > 1:
        rows = pd.MultiIndex.from_product([coding.groups, factors], names=["group", "factor"])
    return pd.DataFrame(
        np.column_stack([marginal.ravel(), empirical.ravel()]), rows, ["marginal", "empirical"]
    )


def sum_score_table(subject: Subject) -> pd.DataFrame:
    """Of the first group."""
    model, grid, coding = subject.model, subject.grid, subject.coding
    if len(subject.factors) > 1 or not subject.normal:
        raise ValueError("A table of sum scores needs one normal factor, which this model lacks.")
    scores = coding.scores
    lowest = np.nanmin(scores, axis=1, keepdims=True)
    if (scores != scores.round())[coding.mask].any():
        raise ValueError(
            "A table of sum scores needs whole-number codes or weights for every option."
        )
    points = np.nan_to_num(scores - lowest).astype(int)
    require_room("The table of sum scores", 4.0 * len(points) * points.max() * len(grid.nodes))
    share, eap, se = _conversion(model, points, grid, int(points.max()) + 1)
    seen = np.full(len(share), np.nan)
    if subject.given is not None and subject.data.weights is None:
        options, counts = subject.complete("The table")[0]
        membership = coding.membership(subject.data)
        if membership is not None and membership.min() > 0:
            raise ValueError("The table is the first group's. For another's, use fit.group(label).")
        counts = None if subject.data.frequency is None else counts
        seen = np.bincount(totals(coding, points, options)[1], counts, len(share))
    t_score, t_se = 50 + 10 * eap / subject.unit, 10 * se / subject.unit
    values = np.column_stack([eap, se, t_score, t_se, seen, share * seen.sum(), share])
    rows = pd.Index(int(lowest.sum()) + np.flatnonzero(share), name="sum_score")
    return pd.DataFrame(values[share > 0], rows, _COLUMNS.copy(), copy=False)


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


@functools.partial(compiled, hot=True)
def _conversion(model: core.Model, points: Array, grid: core.Grid, n_points: int) -> Array:
    model = model.group(0)
    theta, w = model.trait(grid.nodes)[:, 0], jnp.exp(grid.log_weights)
    given = core.sum_score_probabilities(by_points(model, points, grid, n_points))
    share, first, second = contract("sq,mq->ms", given, jnp.stack([w, w * theta, w * theta**2]))
    return jnp.stack([share, first / share, jnp.sqrt(second / share - (first / share) ** 2)])
