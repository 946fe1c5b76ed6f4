"""The data behind a fit, and its regressions as a table."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxirt.data.codes import listing, many
from jaxirt.fitting.jpd.columns import Column
from jaxirt.fitting.jpd.engine import Estimates, Problem, solve
from jaxirt.fitting.jpd.families import dispersion, zero_prob
from jaxirt.fitting.jpd.orders import Plan
from jaxirt.fitting.jpd.reading import Sample
from jaxirt.fitting.jpd.selection import variant


class Calibration(NamedTuple):
    """The data of a fit, which are never saved.

    `rows` are the distinct ones, with their `weights` and `scores`. `which` gives the place among
    them of each row of the sample that has a weight.
    """

    sample: Sample
    rows: np.ndarray
    which: np.ndarray
    weights: np.ndarray
    scores: np.ndarray | None = None

    def problems(self, columns: Sequence[Column], plan: Plan, penalty: float) -> list[Problem]:
        return [
            Problem(columns, j, self.rows, self.weights, masks, penalty)
            for j, masks in enumerate(plan.masks)
        ]

    def regression(
        self,
        columns: Sequence[Column],
        response: Hashable,
        predictors: Sequence,
        family: str | None,
        link: str | None,
        penalty: float,
    ) -> tuple[Column, Estimates, np.ndarray]:
        names, predictors = [column.name for column in columns], many(predictors)
        if response not in names or not set(predictors) <= set(names) - {response}:
            raise ValueError(f"The response and predictors must be distinct, of {listing(names)}.")
        j, rows = names.index(response), self.rows.copy()
        own = columns[j]
        values = np.where(kept := self.sample.weights() > 0, self.sample.values[:, j], np.nan)
        # Taking a shift off again would leave whole numbers a rounding error away.
        rows[self.which, j] = values[kept]
        family = family or own.family
        link = link or (own.link if family == own.family else None)
        column = variant(own, family, np.unique(rows[:, j]), link, own.shift, False)
        if link not in (None, column.link):
            raise ValueError(f"The {family} family has no {link!r} link.")
        column.check(values)
        rows[:, j] += column.shift
        columns = [*columns[:j], column, *columns[j + 1 :]]
        masks = np.array([[name in predictors for name in names]])
        return column, solve([Problem(columns, j, rows, self.weights, masks, penalty)])[0], masks


def regression_table(
    column: Column, found: Estimates, masks: np.ndarray, names: Sequence, n_persons: int
) -> pd.DataFrame:
    ordinal = column.family == "ordinal"
    size = found.n_parameters(column, masks.sum(1))
    return pd.DataFrame(
        {
            "response": [column.name] * len(masks),
            "predictors": [tuple(names[k] for k in np.flatnonzero(x).tolist()) for x in masks],
            "family": column.family,
            "link": column.link,
            "intercept": np.nan if ordinal else found.intercept,
            "slopes": [tuple(x[m].tolist()) for x, m in zip(found.slopes, masks, strict=True)],
            "thresholds": [tuple(x) if ordinal else () for x in found.extra.tolist()],
            "dispersion": dispersion(column, found.extra),
            "zero_prob": zero_prob(column, found.extra),
            "loglik": found.loglik,
            "n_params": size,
            "aic": 2 * size - 2 * found.loglik,
            "bic": np.log(n_persons) * size - 2 * found.loglik,
            "converged": found.converged,
        }
    )
