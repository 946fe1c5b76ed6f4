"""What every fitted item model offers."""

import abc
import dataclasses
import functools
import html
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit

from jaxirt import core
from jaxirt.data.codes import listing
from jaxirt.data.coding import Coding
from jaxirt.data.notices import notify
from jaxirt.data.responses import Responses
from jaxirt.fitting import grids, scoring, tables
from jaxirt.fitting.axes import Axis, NormalAxis
from jaxirt.fitting.checks.methods import Checks
from jaxirt.fitting.checks.subject import Subject
from jaxirt.fitting.curves import Curves, finite_points, index_rows
from jaxirt.fitting.engine import Estimate
from jaxirt.fitting.factors import Factors
from jaxirt.fitting.faults import undetermined
from jaxirt.fitting.plans import Plan, Sampling, population_grid
from jaxirt.fitting.precision import compiled, float64, padded
from jaxirt.fitting.progress import progress
from jaxirt.fitting.uncertainty import known
from jaxirt.fitting.units import Base

_eap = compiled(core.eap)
_information = compiled(core.information)
_plausible = compiled(lambda *args: core.plausible_values(*args[:3], key=jax.random.key(args[3])))
_log_likelihoods = compiled(core.log_likelihoods)
_surprisal_errors = compiled(core.surprisal_errors)


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Fit(Curves, Checks):
    """A calibrated model. Methods that take `data` use the calibration data when given none.

    With several groups, curves, scopes and information are those of the first. `grouped` is `model`
    with a group axis even when there is one group. `estimate` is None unless the model came
    straight from a marginal fit.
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

    @abc.abstractmethod
    def summary(self) -> str:
        """The fit in a few readable lines. It computes no standard errors."""

    @abc.abstractmethod
    def score(self, data: Any = None, *, method: str = ...) -> pd.DataFrame:
        """A row per input row, in order, indexed by id. Rows without answers get NaN."""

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
            return math.nan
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

    def parameters(self, *, confidence: float | None = None) -> pd.DataFrame:
        """Estimates and standard errors, a row each; a fixed parameter has no error.

        Errors come from the observed information, or the sandwich under sampling weights. With a
        `confidence` level, such as 0.95, Wald's `z`, `p`, `lower` and `upper` follow.
        """
        errors = None
        if self.estimate is not None:
            parameters, u = self.estimate.problem.parameters, self.estimate.u
            errors = list(map(known, tables.standard_errors(parameters, u, self._covariance())))
        return tables.with_tests(self._estimates(errors), confidence)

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
        if unknown := [name for name in items if name not in self.coding.names]:
            raise ValueError(f"The model has no item {listing(unknown)}.")
        by_item, dims = self.information(theta), len(self.factors)
        total = by_item[items].to_numpy().reshape(len(by_item), -1, dims, dims).sum(1)
        variance = np.linalg.inv(total + 1e-300 * np.eye(dims))
        own = [np.diagonal(x, axis1=1, axis2=2) for x in (total, variance)]
        se = np.where(own[0] > 0, np.sqrt(np.abs(own[1])), np.inf)
        return pd.DataFrame(self._by_factor(information=own[0], se=se), by_item.index)

    @float64
    def log_likelihood(self, data: Any = None) -> pd.Series:
        """Each row's marginal log-likelihood, in nats."""
        persons = self._people(data)
        values = _log_likelihoods(self.grouped, persons.patterns, self._rule(persons))
        values = np.where(persons.silent, 0, persons.by_row(values))
        return pd.Series(values, persons.ids, name="log_likelihood")

    @float64
    def plausible_values(self, data: Any = None, *, draws: int = 5, seed: int = 0) -> pd.DataFrame:
        """Independent draws from each row's posterior: columns `pv1`, `pv2`, ..., by factor.

        They take the item parameters as known. A row without answers draws from its population.
        """
        self._require_normal_trait("Drawing plausible values")
        if draws < 1:
            raise ValueError(f"draws must be at least 1, not {draws}.")
        dims, columns = len(self.factors), {}
        persons = scoring.people(self.coding, self.responses(data), narrow=dims > 1, merge=False)
        seeds = np.random.default_rng(seed).integers(2**31, size=(draws, 2))
        with progress("Drawing", draws) as bar:
            for number, (rule_seed, draw_seed) in enumerate(seeds):
                if dims == 1:
                    rule = grids.drawing_grid(self.grouped)
                else:
                    rule = Sampling(dims, 512).seeded(self.grouped, persons.patterns, rule_seed)
                values = _plausible(self.grouped, persons.patterns, rule, np.array(draw_seed))
                columns |= self._by_factor(**{f"pv{number + 1}": persons.by_row(values)})
                bar.update()
        return pd.DataFrame(columns, persons.ids)

    def minima(self, data: Any = None) -> pd.DataFrame:
        """Every minimum of F for the people who have several, lowest first.

        `above_best` is the minimum's height over the lowest one, and `depth` how far F must rise
        from it to reach a lower one; both in nats. `row` is the position in the data, from 0.
        """
        return scoring.minima_table(*self.common_curves(), self.coding, self.responses(data))

    def person_curves(self, data: Any = None, *, index: ArrayLike | None = None) -> pd.DataFrame:
        """F, the summed surprisal of the chosen options in nats: a row per person."""
        (items, axis), rows, persons = self.common_curves(), index_rows(index), self._people(data)
        curves = scoring.summed_surprisal(
            items, persons.patterns, padded(axis.trait(rows.to_numpy()))
        )
        return pd.DataFrame(persons.by_row(curves[:, : len(rows)]), persons.ids, rows)

    def bands(
        self, index: ArrayLike | None = None, *, level: float = 0.95, base: Base = "M"
    ) -> pd.DataFrame:
        """Pointwise confidence bands of surprisal and probability, by index, item and option.

        They are symmetric in the log-odds of the option, so they never leave the possible range.
        """
        estimate = self._marginal("A confidence band")
        rows, nats, _ = self._curves(index)
        z = padded(NormalAxis(0, 1).trait(rows.to_numpy()))[:, None]
        error = _surprisal_errors(estimate.problem.parameters, estimate.u, self._covariance(), z)[0]
        rest = np.maximum(-np.expm1(-nats), 1e-16)
        odds, reach = -nats - np.log(rest), tables.normal_quantile(level) * error / rest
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
        if len(self.factors) > 1:
            raise ValueError("Curves, scopes and the score index need a model with one factor.")
        return self.grouped.group(0).items, self.axis

    def common_curves(self) -> tuple[core.Items, Axis]:
        """`one_factor`, if those curves hold for everyone."""
        if any((x != x[:1]).any() for x in jax.tree.leaves(self.grouped.items)):
            raise ValueError("The groups' items differ. Choose one with fit.group(label).")
        return self.one_factor()

    def responses(self, data: Any = None) -> Responses:
        """The data as this model reads them."""
        if data is not None:
            return self.coding.responses(data)
        if self.data is None:
            raise ValueError("This model has no calibration data. Pass some answers.")
        return self.data

    def _people(self, data: Any) -> scoring.People:
        if data is None and self.estimate is not None:
            return self.estimate.setup.people
        return scoring.people(self.coding, self.responses(data), narrow=len(self.factors) > 1)

    def _rule(self, persons: scoring.People) -> core.Rule:
        if self.plan is None or len(self.factors) == 1:
            return self.axis.grid(self.grouped)
        return self.plan.rule(self.grouped, persons.patterns)

    def _population(self) -> core.Grid:
        if len(self.factors) > 1:
            return population_grid(len(self.factors))
        rule = self.estimate and self.estimate.problem.rule
        return rule if isinstance(rule, core.Grid) else self.axis.grid(self.grouped)

    def _subject(self, data: Any) -> Subject:
        given = None if data is None else self.responses(data)
        own = self.data is not None and (given is None or self._is_calibration(given))
        return Subject(
            model=self.grouped,
            coding=self.coding,
            factors=self.factors.names,
            normal=isinstance(self.axis, NormalAxis),
            given=self.data if given is None else given,
            grid=self._population(),
            people=lambda: self._people(given),
            rule=self._rule if len(self.factors) > 1 else lambda _: self._population(),
            estimate=self.estimate if own else None,
            item_parameters=self._item_parameters() if own else np.zeros(len(self.coding.items)),
        )

    def _is_calibration(self, data: Responses) -> bool:
        """Whether the data are the calibration's again, or its complete rows, in any order."""
        own, found = self.responses(), self.coding.fingerprint(data)
        complete = own.take(self.coding.options(own).min(0) >= 0)
        return any(found == self.coding.fingerprint(rows) for rows in (own, complete))

    def _item_parameters(self, groups: slice = np.s_[:]) -> np.ndarray:
        """Each item's number of estimated parameters; one that items share is split among them."""
        if self.estimate is None:
            return np.full(len(self.coding.items), np.nan)
        index = np.asarray(self.estimate.problem.parameters.items)
        return (1 / np.bincount(index.ravel() + 1)[index + 1] * (index >= 0))[groups].sum((0, 2))

    def _report(self) -> list[core.Quantity]:
        return (
            tables.report_of(self.grouped) if self.estimate is None else self.estimate.step.report
        )

    def _estimates(self, errors: list[np.ndarray] | None = None) -> pd.DataFrame:
        return tables.parameter_table(self.coding, self.factors, self._report(), errors)

    def _by_factor(self, **columns: Any) -> dict[str, np.ndarray]:
        """Split arrays whose last axis is factors; with several, names end in the factor's."""
        return {
            name + f"_{factor}" * (len(self.factors) > 1): values[:, d]
            for d, factor in enumerate(self.factors.names)
            for name, values in columns.items()
        }

    @float64
    def _score(self, data: Any, method: str) -> pd.DataFrame:
        if method not in ("eap", "index", *scoring.LIMITS):
            raise ValueError(
                f'method must be "eap", "map", "ml", "wle" or "index", not {method!r}.'
            )
        persons = self._people(data)
        if method == "index":
            return self._index_scores(persons)
        if method == "eap":
            scores = _eap(self.grouped, persons.patterns, self._rule(persons))
        else:
            self._require_normal_trait(f"Scoring by {method!r}")
            scores = scoring.modal_scores(self.grouped, persons, method)
        return persons.table(self._by_factor(**persons.by_row(scores)._asdict()))

    def _index_scores(self, persons: scoring.People) -> pd.DataFrame:
        items, axis = self.common_curves()
        best, moments = scoring.index_minima(items, axis, persons)
        trait = best.place[:, 0]
        index, mesh = axis.index(trait), axis.mesh(1000)
        expected = self.expected_score(axis.index(mesh)).to_numpy()
        scoring.notice_fold(expected)
        squared_error = moments[:, 1] - 2 * index * moments[:, 0] + index**2
        table = persons.table(
            {
                "index": index,
                "se": np.sqrt(squared_error.clip(min=0)),
                "arc_length": self.cumulative_scope(index).to_numpy(),
                "expected_score": np.interp(trait, mesh, expected.sum(1)),
                "surprisal": best.value[:, 0],
            }
        )
        return table.assign(n_minima=best.found * ~persons.silent)

    def _marginal(self, wanted: str) -> Estimate:
        if self.estimate is None:
            raise ValueError(f"{wanted} needs a model that comes straight from a marginal fit.")
        return self.estimate

    def _require_normal_trait(self, wanted: str) -> None:
        if not isinstance(self.axis, NormalAxis):
            raise ValueError(f"{wanted} needs a normal trait, which the cycle does not have.")

    def _covariance(self) -> np.ndarray:
        estimate = self._marginal("A standard error")
        covariance, lost = estimate.uncertainty
        if lost.any():
            notify(f"Some standard errors are missing: {undetermined(estimate.setup.slots, lost)}.")
        return covariance

    def _heading(self, title: str) -> list[str]:
        items, n_groups, dims = len(self.coding.items), len(self.coding.groups), len(self.factors)
        if self.data is None:
            return [f"{title}: {items} items, from given parameters"]
        sizes = f", {n_groups} groups" * (n_groups > 1) + f", {dims} factors" * (dims > 1)
        status = "converged" if self.converged else f"NOT CONVERGED: {self.trouble}"
        return [
            f"{title}: {self.n_persons:,.0f} people, {items} items{sizes}, {status}",
            f"{'Log' if self.data.weights is None else 'Weighted log'}-likelihood "
            f"{self.loglik:,.3f}, "
            f"{round(self.n_parameters, 1):g} parameters, AIC {self.aic:,.1f}, BIC {self.bic:,.1f}",
        ]

    def _scope_line(self) -> str:
        low, high = self.scope_interval
        return f"Scope {self.scope():.2f} bits, between percentiles {low:g} and {high:g}"
