"""What every fitted item model offers."""

import abc
import dataclasses
import functools
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxirt import core
from jaxirt.data.codes import listing, require
from jaxirt.data.coding import Coding
from jaxirt.data.notices import notify
from jaxirt.data.responses import Responses
from jaxirt.fitting import bands, records, tables
from jaxirt.fitting.axes import Axis, NormalAxis
from jaxirt.fitting.checks.methods import Checks
from jaxirt.fitting.checks.subject import Subject
from jaxirt.fitting.curves import finite_points
from jaxirt.fitting.engine import Estimate
from jaxirt.fitting.factors import Factors
from jaxirt.fitting.faults import undetermined
from jaxirt.fitting.persons import Persons
from jaxirt.fitting.plans import Plan, population_grid
from jaxirt.fitting.precision import Portable
from jaxirt.fitting.programs import compiled, padded
from jaxirt.fitting.records import Record
from jaxirt.fitting.tables import Printable
from jaxirt.fitting.uncertainty import MAX_COVARIANCE, delta_method, known, report_slopes
from jaxirt.fitting.units import Base

_information = compiled(core.information)
_slopes = compiled(report_slopes)


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Fit(Persons, Checks, Printable, Portable):
    """A calibrated model. Methods that take `data` use the calibration data when given none.

    With several groups, curves, scopes and information are those of the first. `grouped` is `model`
    with a group axis even when there is one group. `estimate` is None unless the model came
    straight from a marginal fit, and `record` unless it was loaded from a file.
    """

    grouped: core.Model
    coding: Coding
    factors: Factors
    data: Responses | None
    axis: Axis
    n_persons: float
    n_parameters: float
    estimate: Estimate | None
    stopped: str
    plan: Plan | None
    record: Record | None = dataclasses.field(default=None, kw_only=True)

    @abc.abstractmethod
    def summary(self) -> str:
        """The fit in a few readable lines. It computes no standard errors."""

    @abc.abstractmethod
    def score(self, data: Any = None, *, method: str = ...) -> pd.DataFrame:
        """A row per input row, in order, indexed by id. Rows without answers get NaN."""

    @abc.abstractmethod
    def _contents(self) -> records.Contents:
        """What this class adds to a saved file."""

    def save(self, path: str | os.PathLike, *, standard_errors: bool = True) -> None:
        """Write the model and its tables, but nobody's answers, for `jaxirt.load`.

        Standard errors are computed now, if they have not been, unless they are declined.
        """
        contents = self._contents()
        record = self.record or (None if self.data is None else self._record(standard_errors))
        records.write(path, self, contents, record)

    @functools.cached_property
    def model(self) -> core.Model:
        """The Equinox module for `jaxirt.core`, with NumPy arrays in double precision."""
        return self.grouped.group(0) if len(self.coding.groups) == 1 else self.grouped

    @property
    def trouble(self) -> str:
        """Empty for a converged fit; otherwise what went wrong."""
        return self.stopped if self.estimate is None else self.estimate.trouble

    @property
    def converged(self) -> bool:
        return not self.trouble

    @functools.cached_property
    def loglik(self) -> float:
        """The marginal log-likelihood of the calibration data in nats, without any penalty."""
        if self.estimate is not None:
            return self.estimate.loglik
        if self.data is None:
            return math.nan if self.record is None else self.record.loglik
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
        if self.record is not None and self.record.integration_error is not None:
            return self.record.integration_error
        return self._marginal("An integration error").integration_error

    def parameters(self, *, errors: bool = True, confidence: float | None = None) -> pd.DataFrame:
        """Estimates and standard errors, a row each; a fixed parameter has no error.

        Errors come from the observed information, or the sandwich under sampling weights, and are
        NaN if `errors` is false. With a `confidence` level, such as 0.95, Wald's `z`, `p`, `lower`
        and `upper` follow.
        """
        if errors and self.record is not None and "parameters" in self.record.tables:
            table = self.record.tables["parameters"].copy()
        elif errors and self.estimate is not None:
            index = np.asarray(self.estimate.problem.parameters.items)
            spread = delta_method(_slopes(self.grouped), index, self._covariance())
            table = self._estimates(list(map(known, spread)))
        else:
            table = self._estimates()
        return tables.with_tests(table, confidence)

    def information(self, theta: ArrayLike) -> pd.DataFrame:
        """Each item's Fisher information about the trait.

        With several factors, theta is points by factors, and each item has a column for each pair.
        """
        names, points = list(self.factors.names), finite_points(theta, "theta")
        if len(names) > 1 and np.shape(theta)[-1:] != (len(names),):
            raise ValueError(f"theta needs a column for each of the factors {listing(names)}.")
        points = points.reshape(-1, len(names))
        values = _information(self.grouped.group(0).items, padded(points))[:, : len(points)]
        if len(names) == 1:
            return self._by_item(pd.Index(points[:, 0], name="theta"), values[..., 0, 0])
        columns = pd.MultiIndex.from_product(
            [self.coding.names, names, names], names=["item", "factor", "other"]
        )
        rows = pd.MultiIndex.from_arrays(list(points.T), names=names)
        return pd.DataFrame(values.swapaxes(0, 1).reshape(len(points), -1), rows, columns)

    def test_information(self, theta: ArrayLike, *, items: Sequence | None = None) -> pd.DataFrame:
        """The `information` of all items or some, and the `se` of an ML score that it implies."""
        items = self.coding.names if items is None else list(dict.fromkeys(items))
        require("The model has no item", items, self.coding.names)
        by_item, dims = self.information(theta), len(self.factors)
        total = by_item[items].to_numpy().reshape(len(by_item), -1, dims, dims).sum(1)
        variance = np.linalg.inv(total + 1e-300 * np.eye(dims))
        own = [np.diagonal(x, axis1=1, axis2=2) for x in (total, variance)]
        se = np.where(own[0] > 0, np.sqrt(np.abs(own[1])), np.inf)
        return pd.DataFrame(self._by_factor(information=own[0], se=se), by_item.index)

    def bands(
        self, index: ArrayLike | None = None, *, level: float = 0.95, base: Base = "M"
    ) -> pd.DataFrame:
        """Pointwise confidence bands of surprisal and probability, by index, item and option.

        They are symmetric in the log-odds of the option, so they never leave the possible range.
        """
        # A bad argument is refused before the covariance, which can take long.
        (rows, nats, _), units = self._curves(index), self._units(base)
        n_errors = tables.normal_quantile(level)
        if self.record is not None and self.record.blocks is not None:
            fit = bands.from_blocks(self.grouped, self.record.blocks)
        else:
            estimate = self._marginal("A confidence band")
            fit = estimate.problem.parameters, estimate.u, self._covariance(whole=True)
        return bands.band_table(self.coding, rows, nats, units, n_errors, fit)

    def __repr__(self) -> str:
        return self.summary()

    def _population(self) -> core.Grid:
        if len(self.factors) > 1:
            return population_grid(len(self.factors))
        rule = self.estimate and self.estimate.problem.rule
        return rule if isinstance(rule, core.Grid) else self._line_grid()

    def _subject(self, data: Any) -> Subject:
        given = None if data is None else self.responses(data)
        if given is None:
            own = self.data is not None
        else:
            own = bool(tallies := self._tallies()) and self.coding.fingerprint(given) in tallies
        return Subject(
            model=self.grouped,
            coding=self.coding,
            factors=self.factors.names,
            normal=isinstance(self.axis, NormalAxis),
            given=self.data if given is None else given,
            grid=self._population(),
            people=lambda: self._people(given, sparse=False),
            rule=self._rule,
            estimate=self.estimate if own else None,
            item_parameters=self._item_parameters() if own else np.zeros(len(self.coding.items)),
        )

    def _tallies(self) -> list[dict]:
        """What shows data to be the calibration's again, or its complete rows, in any order."""
        if self.data is None:
            return [] if self.record is None else self.record.tallies
        if self.data.sparse is not None:
            return [self.coding.fingerprint(self.data)]
        complete = self.data.take(self.coding.options(self.data).min(0) >= 0)
        return [self.coding.fingerprint(rows) for rows in (self.data, complete) if len(rows)]

    def _record(self, standard_errors: bool) -> Record:
        weighted = self.responses().weights is not None
        record = Record(self.loglik, weighted, self._tallies(), self._item_parameters())
        if self.estimate is None:
            return record
        record = dataclasses.replace(record, integration_error=self.integration_error)
        if not standard_errors:
            return record
        blocks = None
        if len(self.factors) == 1:
            covariance = self.estimate.uncertainty.covariance
            blocks = bands.item_blocks(self.estimate.problem.parameters, covariance)
        return dataclasses.replace(record, tables={"parameters": self.parameters()}, blocks=blocks)

    def _item_parameters(self, groups: slice = np.s_[:]) -> np.ndarray:
        """Each item's number of estimated parameters; one that items share is split among them."""
        if self.record is not None:
            return self.record.item_parameters
        if self.estimate is None:
            return np.full(len(self.coding.items), np.nan)
        index = np.asarray(self.estimate.problem.parameters.items)
        return (1 / np.bincount(index.ravel() + 1)[index + 1] * (index >= 0))[groups].sum((0, 2))

    def _report(self) -> list[core.Quantity]:
        return self.estimate.step.report if self.estimate else tables.report_of(self.grouped)

    def _estimates(self, errors: list[np.ndarray] | None = None) -> pd.DataFrame:
        return tables.parameter_table(self.coding, self.factors, self._report(), errors)

    def _marginal(self, wanted: str) -> Estimate:
        if self.estimate is None:
            raise ValueError(f"{wanted} needs a model that comes straight from a marginal fit.")
        return self.estimate

    def _covariance(self, *, whole: bool = False) -> Any:
        estimate = self._marginal("A standard error")
        covariance, lost = estimate.uncertainty
        if whole and not isinstance(covariance, np.ndarray):
            raise ValueError(f"Bands and Wald tests are limited to {MAX_COVARIANCE:,} parameters.")
        if not isinstance(covariance, np.ndarray) and not estimate.problem.data.sparse:
            notify(
                f"There are no standard errors for more than {MAX_COVARIANCE:,} parameters, unless "
                "the data are sparse. jaxirt.bootstrap gives them."
            )
        if lost.any():
            notify(f"Some standard errors are missing: {undetermined(estimate.setup.slots, lost)}.")
        return covariance

    def _heading(self, title: str) -> list[str]:
        items, n_groups, dims = len(self.coding.items), len(self.coding.groups), len(self.factors)
        status = "converged" if self.converged else f"NOT CONVERGED: {self.trouble}"
        if self.data is None and self.record is None:
            line = f"{title}: {items} items, from given parameters"
            return [line if self.converged else f"{line}, {status}"]
        weighted = self.record.weighted if self.record else self.responses().weights is not None
        sizes = f", {n_groups} groups" * (n_groups > 1) + f", {dims} factors" * (dims > 1)
        return [
            f"{title}: {self.n_persons:,.0f} people, {items} items{sizes}, {status}",
            f"{'Weighted log' if weighted else 'Log'}-likelihood {self.loglik:,.3f}, "
            f"{round(self.n_parameters, 1):g} parameters, AIC {self.aic:,.1f}, BIC {self.bic:,.1f}",
        ]

    def _scope_line(self) -> str:
        low, high = self.scope_interval
        return f"Scope {self.scope():.2f} bits, between percentiles {low:g} and {high:g}"
