"""What every fitted item model offers."""

import abc
import dataclasses
import html
import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, ndtri

from jaxirt import core
from jaxirt.data.coding import Coding
from jaxirt.data.notices import notify
from jaxirt.data.responses import Responses
from jaxirt.fitting import scoring, tables
from jaxirt.fitting.axes import Axis, NormalAxis
from jaxirt.fitting.curves import Curves, index_rows
from jaxirt.fitting.engine import Estimate
from jaxirt.fitting.precision import compiled, float64, padded
from jaxirt.fitting.units import Base

_log_likelihoods = compiled(core.log_likelihoods)
_summed_surprisal = compiled(core.summed_surprisal)
_surprisal_errors = compiled(core.surprisal_errors)


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Fit(Curves):
    """A calibrated model. Methods that take `data` use the calibration data when given none.

    `model` is the Equinox module for `jaxirt.core`, with NumPy arrays in double precision.
    `trouble` is empty for a converged fit, and otherwise says what went wrong.
    """

    model: core.Model
    coding: Coding
    data: Responses
    axis: Axis
    n_persons: float
    n_parameters: float
    trouble: str
    estimate: Estimate | None

    @abc.abstractmethod
    def summary(self) -> str:
        """The fit in a few readable lines. It computes no standard errors."""

    @abc.abstractmethod
    def score(self, data: Any = None, *, method: str = ...) -> pd.DataFrame:
        """A row per input row, in order, indexed by id. Rows without answers get NaN."""

    @property
    def converged(self) -> bool:
        return not self.trouble

    @property
    def loglik(self) -> float:
        """The marginal log-likelihood of the calibration data in nats, without any penalty."""
        if self.estimate is not None:
            return self.estimate.loglik
        return float(self.log_likelihood().to_numpy() @ self.data.row_weights())

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self.n_persons) * self.n_parameters - 2 * self.loglik

    @property
    def integration_error(self) -> float:
        """The estimated quadrature error of `loglik`."""
        return self._marginal("An integration error").integration_error

    def parameters(self) -> pd.DataFrame:
        """Estimates and observed-information standard errors, a row each."""
        estimate = self._marginal("A table of parameters")
        errors = tables.standard_errors(estimate.problem.parameters, estimate.u, self._covariance())
        return tables.parameter_table(self.coding, estimate.step.report, errors)

    @float64
    def log_likelihood(self, data: Any = None) -> pd.Series:
        """Each row's marginal log-likelihood, in nats."""
        persons = self._people(data)
        values = _log_likelihoods(self.model, persons.patterns, self.axis.grid(self.model))
        values = np.where(persons.silent, 0, persons.by_row(values))
        return pd.Series(values, persons.ids, name="log_likelihood")

    def minima(self, data: Any = None) -> pd.DataFrame:
        """Every minimum of F for the people who have several, lowest first.

        `above_best` is the minimum's height over the lowest one, and `depth` how far F must rise
        from it to reach a lower one; both in nats. `row` is the position in the data, from 0.
        """
        (items, axis), data = self.one_factor(), self._responses(data)
        persons = self._people(data)
        found = scoring.index_minima(items, axis, persons).minima.found * ~persons.silent
        rows = np.flatnonzero(found > 1)
        persons = self._people(data.take(rows if rows.size else np.arange(1)))
        most = 1 << int(max(found.max(), 4) - 1).bit_length()
        best = scoring.index_minima(items, axis, persons, most).minima
        person, rank = np.nonzero(np.arange(most) < found[rows, None])
        mesh = scoring.index_mesh(items, axis)
        curves = persons.by_row(_summed_surprisal(items, persons.patterns, mesh))[person]
        place, value = best.place[person, rank], best.value[person, rank]
        columns = {
            "row": rows[person],
            "rank": rank + 1,
            "index": axis.index(place),
            "surprisal": value,
            "above_best": value - best.value[person, 0],
            "depth": scoring.depths(mesh, curves, place, value),
        }
        return pd.DataFrame(columns, persons.ids[person])

    def person_curves(self, data: Any = None, *, index: ArrayLike | None = None) -> pd.DataFrame:
        """F, the summed surprisal of the chosen options in nats: a row per person."""
        (items, axis), rows, persons = self.one_factor(), index_rows(index), self._people(data)
        curves = _summed_surprisal(items, persons.patterns, padded(axis.trait(rows.to_numpy())))
        return pd.DataFrame(persons.by_row(curves[:, : len(rows)]), persons.ids, rows)

    def bands(
        self, index: ArrayLike | None = None, *, level: float = 0.95, base: Base = "M"
    ) -> pd.DataFrame:
        """Pointwise confidence bands of surprisal and probability, by index, item and option.

        They are symmetric in the log-odds of the option, so they never leave the possible range.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, not {level}.")
        estimate = self._marginal("A confidence band")
        rows, nats, _ = self._curves(index)
        z = padded(NormalAxis(0, 1).trait(rows.to_numpy()))[:, None]
        error = _surprisal_errors(estimate.problem.parameters, estimate.u, self._covariance(), z)[0]
        rest = np.maximum(-np.expm1(-nats), 1e-16)
        odds, reach = -nats - np.log(rest), ndtri((1 + level) / 2) * error / rest
        units = self._units(base)[:, None, None]
        columns = {
            "surprisal": nats / units,
            "surprisal_lower": -log_expit(odds + reach) / units,
            "surprisal_upper": -log_expit(odds - reach) / units,
            "probability": np.exp(-nats),
            "probability_lower": expit(odds - reach),
            "probability_upper": expit(odds + reach),
        }
        labels = pd.MultiIndex.from_tuples(
            [(row, *column) for row in rows for column in self.coding.columns()],
            names=["index", "item", "option"],
        )
        cells = {name: x[self.coding.mask, : len(rows)].T.ravel() for name, x in columns.items()}
        return pd.DataFrame(cells, labels)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.summary())}</pre>"

    def one_factor(self) -> tuple[core.Items, Axis]:
        return self.model.items, self.axis

    def _responses(self, data: Any) -> Responses:
        return self.data if data is None else self.coding.responses(data)

    def _people(self, data: Any) -> scoring.People:
        return scoring.people(self.coding, self._responses(data))

    @float64
    def _score(self, data: Any, method: str) -> pd.DataFrame:
        persons = self._people(data)
        if method != "index":
            if method != "eap":
                self._marginal(f"Scoring by {method!r}")
            return scoring.trait_scores(self.model, self.axis, persons, method)
        items, axis = self.one_factor()
        best, moments = scoring.index_minima(items, axis, persons)
        trait = best.place[:, 0]
        index, mesh = axis.index(trait), axis.mesh(1000)
        expected = self.expected_score(axis.index(mesh)).to_numpy().sum(1)
        squared_error = moments[:, 1] - 2 * index * moments[:, 0] + index**2
        table = persons.table(
            {
                "index": index,
                "se": np.sqrt(squared_error.clip(min=0)),
                "arc_length": self.cumulative_scope(index).to_numpy(),
                "expected_score": np.interp(trait, mesh, expected),
                "surprisal": best.value[:, 0],
            }
        )
        return table.assign(n_minima=best.found * ~persons.silent)

    def _marginal(self, wanted: str) -> Estimate:
        if self.estimate is None:
            raise ValueError(f'{wanted} needs a model fitted by marginal likelihood, not "cycle".')
        return self.estimate

    def _covariance(self) -> np.ndarray:
        covariance = self._marginal("A standard error").covariance
        if np.isnan(covariance).any():
            notify("The information matrix is not positive definite: standard errors are missing.")
        return covariance

    def _heading(self, title: str) -> list[str]:
        status = "converged" if self.converged else f"NOT CONVERGED: {self.trouble}"
        return [
            f"{title}: {self.n_persons:,.0f} people, {len(self.coding.items)} items, {status}",
            f"Log-likelihood {self.loglik:,.3f}, {round(self.n_parameters, 1):g} parameters, "
            f"AIC {self.aic:,.1f}, BIC {self.bic:,.1f}",
        ]

    def _scope_line(self) -> str:
        low, high = self.scope_interval
        return f"Scope {self.scope():.2f} bits, between percentiles {low:g} and {high:g}"
