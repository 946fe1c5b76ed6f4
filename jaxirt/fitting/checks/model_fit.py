"""Overall fit: M2 and its indices, and the full table's G2 and X2."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
import scipy
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.linear import contract
from jaxirt.core.patterns import Chunk
from jaxirt.core.tallies import chosen_values
from jaxirt.data.notices import notify
from jaxirt.data.packing import pack
from jaxirt.fitting.checks.memory import require_room
from jaxirt.fitting.checks.selection import CAUSE, selected
from jaxirt.fitting.checks.subject import Subject
from jaxirt.fitting.programs import compiled

# G2 and X2 are given for tables of at most this many patterns.
MAX_PATTERNS = 10_000

_margins = compiled(core.margins)
_margin_slopes = compiled(core.margin_slopes)
_log_likelihoods = compiled(core.log_likelihoods)


class _Group(NamedTuple):
    """One group's margins against the model's.

    `residual` and `slopes` are whitened by the margins' covariance. `seen` holds the pairs'
    correlations, and `gaps` those less the model's.
    """

    n: float
    residual: np.ndarray
    slopes: np.ndarray
    seen: np.ndarray
    gaps: np.ndarray


def model_fit(subject: Subject) -> pd.Series:
    coding = subject.coding
    n_pairs = math.comb(len(coding.items), 2)
    n_margins = coding.mask[:, 1:].size + n_pairs
    require_room("M2", 6 * n_margins**2 + 3 * n_margins * len(subject.grid.nodes))
    if subject.data.weights is not None:
        raise ValueError("M2 has no chi-squared distribution under sampling weights.")
    rows = subject.complete()
    for label, (_, counts) in zip(coding.groups, rows, strict=True):
        if counts.sum() < 2:
            where = f" in group {label!r}; fit.group(label) checks one group" * (len(rows) > 1)
            raise ValueError(
                f"M2 uses the rows that answer every item, and there are too few{where}."
            )
    if selected(subject)[1]:
        raise ValueError(
            f"M2 uses the rows that answer every item, but those people {CAUSE}. Fit and check "
            "a set of items that they were all asked."
        )

    groups = [_compare(subject, g, *own) for g, own in enumerate(rows)]
    residual, rank = _unexplained(
        np.concatenate([group.residual for group in groups]),
        np.vstack([group.slopes for group in groups]),
    )
    m2, df = float(residual @ residual), float(len(residual) - rank)
    if subject.estimate is None and subject.item_parameters.any():
        notify(
            "M2 needs a model that comes straight from a marginal fit, or other data than its own."
        )
        m2 = df = np.nan
    elif df < 1:
        notify(
            "The model has as many parameters as M2 has margins, so that statistic is undefined."
        )
        m2 = df = np.nan

    n = sum(group.n for group in groups)
    # Under independence the statistic has this closed form.
    baseline = sum(group.n * np.nansum(group.seen**2) for group in groups)
    base_df, scale = len(groups) * n_pairs, len(groups) / (df * (n - 1))
    values = {
        "m2": m2,
        "df": df,
        "p": scipy.special.chdtrc(df, m2),
        "rmsea": np.sqrt(np.maximum(m2 - df, 0) * scale),
        "rmsea_lower": np.sqrt(_noncentrality(m2, df, 0.95) * scale),
        "rmsea_upper": np.sqrt(_noncentrality(m2, df, 0.05) * scale),
        "srmsr": np.sqrt(np.nanmean([group.gaps**2 for group in groups])),
        "cfi": 1 - np.maximum(m2 - df, 0) / max(float(baseline) - base_df, m2 - df, 1e-12),
        "tli": (baseline / base_df - m2 / df) / (baseline / base_df - 1),
    }
    values |= _full_table(subject, rows) | {"n": n, "n_estimated": rank}
    return pd.Series(values, dtype=float)


def _compare(subject: Subject, g: int, options: np.ndarray, counts: np.ndarray) -> _Group:
    coding, estimate, points = subject.coding, subject.estimate, subject.points.astype(float)
    n, pairs = counts.sum(), np.triu_indices(len(points), 1)
    everyone = len(coding.groups) == 1 and len(counts) == len(subject.data)
    packed = subject.people() if everyone else pack(options, coding.n_options, counts)
    shares, products = (x / n for x in _observed(packed.patterns, points))
    mean, covariance = _margins(subject.model.group(g), points, subject.grid)
    columns = [(np.append(shares[:, 1:], products[pairs]) - mean)[:, None]]
    if estimate is not None:
        arguments = estimate.problem.parameters, estimate.u, np.array(g), points, subject.grid
        columns.append(_margin_slopes(*arguments)[:, : estimate.n_free])

    kept = np.append(coding.mask[:, 1:], np.ones(len(pairs[0]), bool))
    covariance = covariance if kept.all() else covariance[np.ix_(kept, kept)]
    # The transpose is the same matrix in LAPACK's order, which spares turning it round.
    root = scipy.linalg.cho_factor(covariance.T, lower=True, check_finite=False)[0]
    whitened = scipy.linalg.solve_triangular(
        root, n**0.5 * np.hstack(columns)[kept], lower=True, check_finite=False
    )

    expected = mean[: shares[:, 1:].size].reshape(len(points), -1)
    expected = np.column_stack([1 - expected.sum(1), expected])
    seen = _correlations(shares, products[pairs], points)
    gaps = seen - _correlations(expected, mean[-len(seen) :], points)
    return _Group(n, whitened[:, 0], whitened[:, 1:], seen, gaps)


def _unexplained(residual: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, int]:
    """What is left of the residual after regression on the slopes, and their rank."""
    if not slopes.size:
        return residual, 0
    slopes = slopes / np.linalg.norm(slopes, axis=0).clip(min=1e-300)
    # There are far more margins than parameters, so this is much quicker than `lstsq`.
    sizes, directions = np.linalg.eigh(slopes.T @ slopes)
    spanned = sizes > 1e-12 * sizes[-1]
    sizes, directions = sizes[spanned], directions[:, spanned]
    return residual - slopes @ (directions @ (residual @ slopes @ directions / sizes)), len(sizes)


def _full_table(subject: Subject, groups: list[tuple[np.ndarray, np.ndarray]]) -> dict:
    coding, g2, x2, df = subject.coding, np.nan, np.nan, np.nan
    shape = coding.n_options.tolist()
    n_patterns = math.prod(shape)
    n_free = subject.item_parameters.sum()
    if subject.estimate is not None:
        n_free += len(set(np.ravel(subject.estimate.problem.parameters.latent)) - {-1})
    if n_patterns <= MAX_PATTERNS and len(groups) * (n_patterns - 1) > n_free:
        g2, x2, df = 0.0, 0.0, len(groups) * (n_patterns - 1) - n_free
        every = np.indices(shape, np.int8).reshape(len(shape), -1)
        packed = pack(every, coding.n_options, np.ones(n_patterns), merge=False, narrow=True)
        for g, (options, counts) in enumerate(groups):
            seen = np.bincount(np.ravel_multi_index(tuple(options), shape), counts, n_patterns)
            logs = _log_likelihoods(subject.model.group(g), packed.patterns, subject.grid)
            expected = counts.sum() * np.exp(logs[packed.position])
            g2 += 2 * scipy.special.xlogy(seen, seen / expected).sum()
            x2 += ((seen - expected) ** 2 / expected).sum()
    return {
        "g2": g2,
        "x2": x2,
        "table_df": df,
        "g2_p": scipy.special.chdtrc(df, g2),
        "x2_p": scipy.special.chdtrc(df, x2),
    }


def _correlations(shares: np.ndarray, products: np.ndarray, points: np.ndarray) -> np.ndarray:
    i, j = np.triu_indices(len(points), 1)
    mean = (shares * points).sum(1)
    variance = (shares * points**2).sum(1) - mean**2
    sd = np.sqrt(np.where(variance > 1e-12, variance, np.nan))
    return (products - mean[i] * mean[j]) / (sd[i] * sd[j])


def _noncentrality(statistic: float, df: float, below: float) -> float:
    """The one at which that share of the distribution lies below the statistic, or else 0."""
    return (
        0.0
        if scipy.special.chndtr(statistic, df, 0) < below
        else float(scipy.special.chndtrinc(statistic, df, below))
    )


@compiled
def _observed(data: core.Patterns, points: Array) -> tuple[Array, Array]:
    """Option counts, and sums of products of points, which single precision holds for a chunk."""

    def products(chunk: Chunk) -> Array:
        x = chosen_values(chunk, points.astype(jnp.float32))
        sums = contract("jn,ln->jl", x * chunk.weights[None].astype(x.dtype), x)
        return sums.astype(points.dtype)

    return core.option_counts(data, points.shape[1]), data.sum(products)
