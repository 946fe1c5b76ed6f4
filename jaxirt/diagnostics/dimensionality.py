"""How many factors the items have, and scores on the first."""

from itertools import compress
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
import scipy
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.linear import contract
from jaxirt.data.codes import listing
from jaxirt.data.notices import notify, quietly
from jaxirt.diagnostics.scale import Estimator, Kind, Scale
from jaxirt.fitting.precision import float64
from jaxirt.fitting.programs import compiled
from jaxirt.fitting.progress import progress

# The least uniqueness of an item in a one-factor solution.
MIN_UNIQUENESS = 0.005


class FactorScores(NamedTuple):
    scores: pd.DataFrame
    loadings: pd.DataFrame


def eigenvalues(
    data: Any, correlation: Kind = "polychoric", *, estimator: Estimator = "two-step"
) -> pd.DataFrame:
    """The correlation matrix's eigenvalues, with `difference`, `proportion` and `cumulative`."""
    return _eigenvalue_table(Scale.of(data).complete_matrix(correlation, estimator))


@float64
def parallel_analysis(
    data: Any,
    correlation: Kind = "polychoric",
    *,
    replications: int = 20,
    quantile: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """Horn's test: eigenvalues beside those of data in which each item's answers are shuffled.

    Missing answers stay where they are. `retain` is true until an eigenvalue first fails to exceed
    its `threshold`, that quantile of the shuffled ones, so its sum is the number of factors.
    """
    if replications < 2 or not 0 < quantile < 1:
        raise ValueError("Give at least 2 replications, and a quantile between 0 and 1.")
    scale = Scale.of(data)
    table = _eigenvalue_table(scale.complete_matrix(correlation))[["eigenvalue"]]
    people = scale.data.unrolled()
    options = scale.coding.options(people).copy()
    random, draws, answered = np.random.default_rng(seed), [], options >= 0
    with progress("Shuffling", replications) as bar, quietly():
        for _ in range(replications):
            for row, present in zip(options, answered, strict=True):
                row[present] = row[present][random.permutation(present.sum())]
            draws.append(np.nan_to_num(Scale(people, scale.coding, options).matrix(correlation)))
            bar.update()
    shuffled = np.linalg.eigvalsh(draws)[:, ::-1]
    table = table.assign(
        expected=shuffled.mean(0), threshold=np.quantile(shuffled, quantile, axis=0)
    )
    return table.assign(retain=np.logical_and.accumulate(table["eigenvalue"] > table["threshold"]))


def kmo(data: Any, correlation: Kind = "pearson") -> pd.DataFrame:
    """Kaiser, Meyer and Olkin's sampling adequacy: each item's `msa`, and the `overall` one."""
    scale = Scale.of(data)
    matrix = scale.proper_matrix(correlation)
    inverse = np.linalg.inv(matrix)
    plain = (matrix**2).sum(1) - 1
    partial = (inverse**2 / np.outer(np.diag(inverse), np.diag(inverse))).sum(1) - 1
    columns = {"msa": plain / (plain + partial), "overall": plain.sum() / (plain + partial).sum()}
    return pd.DataFrame(columns, scale.coding.index())


def bartlett(data: Any) -> pd.DataFrame:
    """Bartlett's test that Pearson's correlations are all zero.

    `n` is the pairs' harmonic mean, over the design effect of any sampling weights.
    """
    scale = Scale.of(data)
    matrix, k = scale.proper_matrix("pearson"), len(scale.coding.items)
    n = 1 / np.mean(1 / scale.sums[0][np.triu_indices(k, 1)]) / scale.data.design_effect()
    statistic, df = -(n - 1 - (2 * k + 5) / 6) * np.linalg.slogdet(matrix)[1], k * (k - 1) // 2
    return pd.DataFrame(
        {"statistic": statistic, "df": df, "p": scipy.special.chdtrc(df, statistic), "n": n},
        ["sphericity"],
    )


def factor_scores(data: Any, correlation: Kind = "pearson") -> FactorScores:
    """Regression scores on one maximum-likelihood factor, and the items' loadings.

    Answers enter as standardised codes, standardised ranks or, for "polychoric", the means of their
    normal variables. Each person's score uses the items that they answered.
    """
    scale = Scale.of(data)
    if len(scale.coding.items) < 3:
        raise ValueError(f"A factor needs at least three items, not {listing(scale.coding.names)}.")
    loadings = one_factor(scale.proper_matrix(correlation), scale.coding.names)
    values, shares = scale.values(correlation), scale.shares
    if correlation != "polychoric":
        values = values - (shares * values).sum(1, keepdims=True)
        values /= np.sqrt((shares * values**2).sum(1, keepdims=True))
    weights, total, precision = loadings / (1 - loadings**2), 0.0, np.ones(len(scale.data))
    for own, answers, weight, loading in zip(values, scale.options, weights, loadings, strict=True):
        total += np.append(weight * own, 0)[answers]
        precision += (answers >= 0) * (weight * loading)
    score = np.where(scale.options.max(0) >= 0, total / precision, np.nan)
    return FactorScores(
        pd.DataFrame({"score": score}, scale.data.ids),
        pd.DataFrame({"loading": loadings, "uniqueness": 1 - loadings**2}, scale.coding.index()),
    )


def one_factor(matrix: np.ndarray, names: list) -> np.ndarray:
    """Maximum-likelihood loadings, with a positive sum."""
    values, vectors = np.linalg.eigh(matrix)
    loadings, converged = _one_factor(matrix, 0.9 * vectors[:, -1] * np.sqrt(values[-1]))
    loadings = loadings.clip(-np.sqrt(1 - MIN_UNIQUENESS), np.sqrt(1 - MIN_UNIQUENESS))
    if bound := list(compress(names, 1 - loadings**2 < 1.2 * MIN_UNIQUENESS)):
        notify(f"The factor is all but identical to {listing(bound)}: a Heywood case.")
    elif not converged:
        notify("The factor analysis has not converged.")
    return loadings if loadings.sum() >= 0 else -loadings


def _eigenvalue_table(matrix: np.ndarray) -> pd.DataFrame:
    values = np.linalg.eigvalsh(matrix)[::-1]
    columns = {
        "eigenvalue": values,
        "difference": -np.diff(values, append=np.nan),
        "proportion": values / len(values),
        "cumulative": values.cumsum() / len(values),
    }
    return pd.DataFrame(columns, pd.RangeIndex(1, len(values) + 1, name="number"))


@compiled
def _one_factor(matrix: Array, start: Array) -> tuple[Array, Array]:
    n = len(matrix)

    def discrepancy(x: Array) -> Array:
        """`ln |S| + tr(R S^-1)` for `S = l l' + diag(unique)`, by the matrix inversion lemma."""
        loading, unique = x[:n], MIN_UNIQUENESS + x[n:] ** 2
        weight = loading / unique
        precision = 1 + (weight * loading).sum()
        explained = contract("j,jl,l->", weight, matrix, weight) / precision
        return jnp.log(unique).sum() + jnp.log(precision) + (1 / unique).sum() - explained

    def metric(x: Array) -> Array:
        return jnp.diag(jnp.tile(2 / (0.05 + x[n:] ** 2), 2))

    x = jnp.concatenate([start, jnp.sqrt(1 - start**2)])
    best = core.minimize(discrepancy, metric, x, tolerance=1e-12, max_evaluations=1000)
    return best.x[:n], best.converged
