"""Standard errors from refits on resampled people."""

import functools
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxirt.data.notices import notify
from jaxirt.fitting.jpd import engine, scoring
from jaxirt.fitting.jpd.engine import Estimates, Problem
from jaxirt.fitting.jpd.reading import Sample

MAX_RESAMPLES = 10_000
# A log-likelihood this near its maximum leaves an error far below one standard error.
TOLERANCE = 1e-3


def resample_weights(
    sample: Sample, which: np.ndarray, n: int, seed: int, counts: Any
) -> list[np.ndarray]:
    """The weights of the distinct rows in each resample of the people."""
    weights = sample.weights()
    kept, people = weights > 0, sample.people.counts()
    if counts is None:
        if not isinstance(n, numbers.Integral) or not 2 <= n <= MAX_RESAMPLES:
            raise ValueError(f"The bootstrap takes 2 to {MAX_RESAMPLES:,} resamples, not {n!r}.")
        random, total = np.random.default_rng(seed), people[kept].sum()
        counts = (random.multinomial(int(total), people[kept] / total) for _ in range(n))
    else:
        counts = np.asarray(counts, float)
        if counts.ndim != 2 or len(counts) != len(kept) or counts.shape[1] < 2:
            raise ValueError(f"counts must have {len(kept):,} rows, and two or more columns.")
        counts = counts[kept].T
        if not (np.isfinite(counts) & (counts >= 0)).all() or not counts.any(1).all():
            raise ValueError("counts must be numbers of zero or more, with some in each column.")
    return [np.bincount(which, x * weights[kept] / people[kept]) for x in counts]


def standard_errors(
    problems: Sequence[Problem],
    estimates: Sequence[Estimates],
    exact: bool,
    resamples: Sequence[np.ndarray],
    rows: np.ndarray,
) -> np.ndarray:
    """The SD of the rows' log densities over refits that start from the `estimates`."""
    columns = [problem.column for problem in problems]

    def refit(weights: np.ndarray) -> tuple[np.ndarray, bool]:
        found = []
        for problem, near in zip(problems, estimates, strict=True):
            tasks = problem.tasks(_supported(problem, weights), near, TOLERANCE)
            found.append(problem.joined([task() for task in tasks]))
        scores = scoring.log_density(scoring.density(columns, found, exact), rows)
        return scores, all(x.converged.all() for x in found)

    results = engine.in_parallel([functools.partial(refit, x) for x in resamples], "Resampling")
    if failed := sum(not converged for _, converged in results):
        notify(f"In {failed} of {len(results)} resamples, some regression did not converge.")
    scores = np.array([x for x, _ in results])
    # A row that a resample lacks may get a negative mean from its identity link.
    return np.ma.masked_invalid(scores).std(0, ddof=1).filled(np.nan)


def _supported(problem: Problem, weights: np.ndarray) -> np.ndarray:
    """Keep half a person at a level that a resample lacks, whose rows it would call impossible."""
    levels = (problem.y if problem.column.levels else problem.y > problem.y.min()).astype(int)
    lost = np.bincount(levels, weights) == 0
    if not problem.column.levels:
        lost &= np.ptp(problem.y[weights > 0]) == 0
    return weights + problem.weights * (lost / 2 / np.bincount(levels, problem.weights))[levels]
