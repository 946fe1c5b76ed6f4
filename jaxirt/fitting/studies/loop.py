"""Fits of many data sets one after another, for the models that cannot be stacked."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy

from jaxirt.data.responses import Responses
from jaxirt.fitting import tables
from jaxirt.fitting.axes import IndexAxis
from jaxirt.fitting.parametric import ParametricFit
from jaxirt.fitting.progress import progress
from jaxirt.fitting.results import Fit
from jaxirt.fitting.studies.outcomes import Outcomes, Scored, label_index, tidy_labels
from jaxirt.fitting.studies.variants import count_unused, replication


class Loop(Outcomes):
    """The fits share their compiled programs. A `statistic` of each can stand for its estimates."""

    def __init__(
        self, data: Responses, count: int, fitter: Callable, statistic: Callable | None = None
    ) -> None:
        self.statistic, self.shape = statistic, (count, len(data) // count)
        self.loglik, self.n_parameters = np.full((2, count), np.nan)
        self.unused_options, self.trouble = np.zeros(count, int), np.full(count, "", object)
        self.fits: dict[int, Fit] = {}
        with progress("Fitting replications", count) as bar:
            for row in range(count):
                bar.update()
                try:
                    self.fits[row] = fit = fitter(replication(data, row, count))
                except ValueError as error:
                    self.trouble[row] = str(error)
                    continue
                if not isinstance(fit, Fit):
                    raise ValueError(f"The model must return a fit, not a {type(fit).__name__}.")
                self.loglik[row], self.n_parameters[row] = fit.loglik, fit.n_parameters
                self.trouble[row] = fit.trouble
                self.unused_options[row] = count_unused(data, fit.coding)

    def estimates(self, *, errors: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
        each = {}
        for row, fit in self.fits.items():
            try:
                each[row] = estimates_of(fit, errors, self.statistic)
                self.trouble[row] = fit.trouble
            except ValueError as error:
                self.trouble[row] = fit.trouble or str(error)
        values, spread = (
            pd.concat(
                [x[[name]].T.set_axis([row]) for row, x in each.items()] or [pd.DataFrame()]
            ).reindex(range(self.shape[0]))
            for name in ("estimate", "se")
        )
        return values, spread

    def scores(self) -> Scored:
        names = max((fit.factors.names for fit in self.fits.values()), key=len, default=("F1",))
        scores = np.full((3, *self.shape, len(names)), np.nan)
        for row, fit in self.fits.items():
            table = fit.score(method="eap").to_numpy()
            scores[:, row] = table[:, ::2], table[:, 1::2], standard_units(fit, table[:, ::2])
        return Scored(scores[0], scores[1], scores[2], names)


def estimates_of(fit: Fit, errors: bool, statistic: Callable | None) -> pd.DataFrame:
    """The columns `estimate` and `se`, by label."""
    if statistic is not None:
        result: Any = statistic(fit)
        values: Any = (
            result.stack(list(range(result.columns.nlevels)))
            if isinstance(result, pd.DataFrame)
            else result
        )
        values = values if isinstance(values, pd.Series | dict) else {"": values}
        labels = label_index([("", key, "statistic", "") for key, _ in values.items()])
        return pd.DataFrame(
            {"estimate": [float(x) for _, x in values.items()], "se": np.nan}, labels
        )
    coding, factors = fit.coding, fit.factors
    if errors and isinstance(fit, ParametricFit):
        return tidy_labels(fit.parameters(), fit.latent())
    items = fit.parameters(errors=errors)
    table = tidy_labels(items, tables.latent_table(coding, factors, fit.grouped, None))
    # A spline's slopes and intercepts are not those of the graded model that it bends.
    return (
        table
        if isinstance(fit, ParametricFit)
        else table.rename(lambda x: f"spline_{x}", level="parameter")
    )


def standard_units(fit: Fit, theta: np.ndarray) -> np.ndarray:
    """Of the first group's population. The cycle's index becomes a normal score."""
    if isinstance(fit.axis, IndexAxis):
        percentiles = np.linspace(0.5, 99.5, 199)
        return scipy.special.ndtri(
            np.interp(theta, fit.axis.quantile(percentiles), percentiles) / 100
        )
    return (theta - fit.grouped.mean[0]) / np.sqrt(np.diagonal(fit.grouped.covariance[0]))
