"""One-factor fits of many data sets, by the rules of `engine` applied to arrays."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.optimize import ROUND
from jaxirt.core.tallies import mean_lengths
from jaxirt.data.responses import Responses
from jaxirt.fitting import engine, faults, grids, orientation, uncertainty
from jaxirt.fitting.plans import Line, first_plan
from jaxirt.fitting.progress import advance, progress
from jaxirt.fitting.specification import Specification
from jaxirt.fitting.studies.outcomes import Outcomes, Scored, by_label
from jaxirt.fitting.studies.stacks import Hardware
from jaxirt.fitting.studies.variants import Variant, count_unused, prepare, take


class Batch(Outcomes):
    """Each round goes on with the unfinished replications only, so none holds up the rest."""

    def __init__(
        self, data: Responses, count: int, model: Specification, hardware: Hardware
    ) -> None:
        self.stack, self.variants, self.u, refusals = prepare(data, count, model, hardware)
        self.families, self.factors = model.families, model.factors.names
        self.loglik, self.n_parameters = np.full((2, count), np.nan)
        self.unused_options, self.passes = np.zeros((2, count), int)
        self.trouble = np.array([refusals.get(row, "") for row in range(count)], object)
        self.variant, self.rough = np.full(count, -1), np.zeros_like(self.u)
        for number, (rows, slots, _) in enumerate(self.variants):
            self.variant[rows], self.n_parameters[rows] = number, slots.n_free
            self.unused_options[rows] = count_unused(data, slots.coding)
        self.fitted, self.start = np.flatnonzero(self.variant >= 0), self.u.copy()
        if not self.variants:
            return
        models = [(x.constrained.parameters, x.constrained.penalty) for x in self.variants]
        self.models = jax.tree.map(lambda *x: np.stack(x), *models)
        self.example = self.stack.packed(self.fitted[:16])
        self.plan = first_plan(self.variants[0].slots, self.example.patterns)
        with progress("Fitting replications", 2) as bar:
            coarse = self._optimize(self.fitted, bar)
            while coarse and (size := grids.finer_size(self.plan.size)) > self.plan.size:
                self.plan = Line(size)
                coarse = self._optimize(np.array(list(coarse)), bar)
        for row, error in coarse.items():
            self.trouble[row] = faults.inexact(error)
        short = np.zeros(count, bool)
        if faults.may_have_short_forms(self.example.patterns):
            short[self.fitted] = self.stack.map(_has_short_form, self.fitted, self._own, None)
        if (flat := np.concatenate([self._settle(x, short) for x in self.variants])).size:
            self._errors(flat)

    def estimates(self, *, errors: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
        if not self.variants:
            return (empty := pd.DataFrame(index=range(len(self.u)))), empty
        if errors:
            report, values, spread = self._with_errors
        else:
            report, values = self.stack.map(_reported, self.fitted, self._own, None)
            spread = np.full_like(values, np.nan)
        places = [np.searchsorted(self.fitted, variant.rows) for variant in self.variants]
        blocks = [
            by_label(slots, self.families, take(report, at[0]), rows, values[at], spread[at])
            for (rows, slots, _), at in zip(self.variants, places, strict=True)
        ]
        first, second = (
            pd.concat(x).reindex(range(len(self.u))) for x in zip(*blocks, strict=True)
        )
        return first, second

    def scores(self) -> Scored:
        scores = np.full((3, *self.stack.weights.shape, 1), np.nan)
        if self.variants:
            grid = grids.grid(max(64, grids.finer_size(self.plan.size)), 0.0, grids.SCORING_LIMIT)
            scored = self.stack.map(_scored, self.fitted, self._own, grid)
            scores[:, self.fitted] = np.array(scored)[:, :, self.example.position]
            scores[:, self.stack.options.max(1) < 0] = np.nan
        return Scored(scores[0], scores[1], scores[2], self.factors)

    def _own(self, rows: np.ndarray) -> tuple:
        return *take(self.models, self.variant[rows]), self.u[rows]

    def _optimize(self, rows: np.ndarray, bar: Any) -> dict[int, float]:
        """Finish these rows on the present grid. Return the errors where it is too coarse."""
        slots, value, arrived = self.variants[0].slots, np.full(len(self.u), np.inf), []
        again: dict[int, float] = {}
        while rows.size:
            best, penalty = self._round(rows, ROUND, first=not arrived)
            # Where a replication's own start breaks a constraint, its variant's is taken.
            restart = ~np.isfinite(best.value) & (self.passes[rows] == 0)
            self.u[rows], self.loglik[rows] = best.x, penalty - best.value
            for row in rows[restart]:
                self.u[row] = self.start[row] = self.variants[self.variant[row]].constrained.start
            self.passes[rows] += best.evaluations
            going = restart | engine.goes_on(best, value[rows], self.passes[rows])
            value[rows] = best.value
            for at in np.flatnonzero(self._suspect(rows) | ~(going | best.converged)):
                row, own = rows[at], self.variants[self.variant[rows[at]]].slots
                going[at] &= not faults.runaway(own, self.u[row])
                if engine.starts_again(self.plan, own, self.u[row]):
                    self.u[row], again[row], best.converged[at] = self.start[row], np.inf, False
                elif not going[at]:
                    state = self.u[row], best.converged[at], int(self.passes[row])
                    self.trouble[row] = faults.stopped(own, *state)
            arrived.append(rows[best.converged & (self.trouble[rows] == "")])
            rows = rows[going]
            advance(bar, f"{len(rows):,} unfinished")
        if not (rows := np.concatenate(arrived)).size:
            return again
        check, _ = self._round(rows, 1, shift=0.5)
        self.rough[rows], self.passes[rows] = check.whitener, self.passes[rows] + 1
        self.loglik[rows] -= (check.value - value[rows]) / 2
        error, close = self.plan.agreement(value[rows], check, self.example.patterns, slots.n_free)
        return again | dict(zip(rows[~close].tolist(), error[~close], strict=True))

    def _round(
        self, rows: np.ndarray, passes: int, shift: float = 0.0, first: bool = True
    ) -> tuple:
        rules = grids.grid(self.plan.size, shift), self.plan.probe()
        settings = *rules, np.array(passes), engine.reach(first)
        return self.stack.map(_stepped, rows, self._own, settings)

    def _suspect(self, rows: np.ndarray) -> np.ndarray:
        suspect = np.zeros(len(rows), bool)
        for number in np.unique(self.variant[rows]):
            own = self.variant[rows] == number
            suspect[own] = faults.suspect(self.variants[number].slots, self.u[rows[own]])
        return suspect

    def _settle(self, variant: Variant, short: np.ndarray) -> np.ndarray:
        """Point the trait the usual way, and return the rows that need their exact information."""
        rows, slots, (_, _, penalty) = variant
        total = slots.values_at(self.u[rows])[:, 0, slots.item_slope & slots.exists].sum(1)
        for row in rows[total < 0]:
            if (turned := orientation.mirrored(slots, self.u[row], penalty)) is not None:
                self.u[row] = turned
        flat = faults.looks_flat(slots, self.u[rows], self.rough[rows], self.passes[rows])
        return rows[(flat | short[rows]) & (self.trouble[rows] == "")]

    @functools.cached_property
    def _with_errors(self) -> tuple:
        return self._errors(self.fitted)

    def _errors(self, rows: np.ndarray) -> tuple:
        """Reports, values and standard errors. A singular information matrix becomes trouble."""

        def one(row: int, hessian: np.ndarray, whitener: np.ndarray, slopes: list) -> np.ndarray:
            _, slots, (parameters, _, _) = self.variants[self.variant[row]]
            limits = faults.largest_errors(slots, self.u[row])
            covariance, lost = uncertainty.invert(hessian, None, np.nan_to_num(whitener), limits)
            if lost.any() and not self.trouble[row]:
                self.trouble[row] = faults.undetermined(slots, lost)
            errors = uncertainty.delta_method(slopes, np.asarray(parameters.items), covariance)
            latent = np.where(slots.pinned, 0, np.diagonal(covariance)[slots.index])[
                :, slots.n_own :
            ]
            return uncertainty.known(
                np.concatenate([*map(np.ravel, errors), np.sqrt(latent).ravel()])
            )

        def inverted(rows: np.ndarray, results: tuple) -> tuple:
            return *results[0], np.array(
                [one(row, *take(results[1], n)) for n, row in enumerate(rows)]
            )

        return self.stack.map(_informed, rows, self._own, grids.grid(self.plan.size), inverted)


def _stepped(data: core.Patterns, wanted: Array, own: tuple, settings: tuple) -> tuple:
    """A solution and its penalty. In place of the whitener come the rough errors it implies."""
    (parameters, penalty, u), (grid, probe, passes, reach) = own, settings
    problem = core.Problem(parameters, data, grid, penalty, probe)
    best = core.fit_marginal(problem, u, max_evaluations=wanted * passes, reach=reach)
    whitener: Any = best.whitener
    return best._replace(whitener=jnp.sqrt((whitener**2).sum(0))), problem.penalty_at(best.x)


def _has_short_form(data: core.Patterns, *_: Any) -> Array:
    return (mean_lengths(data) <= faults.FEW_ITEMS).any()


def _reported(data: core.Patterns, wanted: Array, own: tuple, _: Any) -> tuple:
    """The report, and all its values in a row, followed by each group's mean and variance."""
    model = own[0](own[2])
    report = model.report()
    moments = jnp.concatenate([model.mean, model.covariance[:, 0]], axis=1)
    return report, jnp.concatenate([x.ravel() for x in (*(q.value for q in report), moments)])


def _informed(data: core.Patterns, wanted: Array, own: tuple, grid: core.Grid) -> tuple:
    parameters, penalty, u = own
    problem = core.Problem(parameters, dataclasses.replace(data, single=False), grid, penalty)
    hessian = core.observed_information(problem, u).hessian
    matrices = hessian, core.whiten(problem.metric(u)), uncertainty.report_slopes(parameters(u))
    return _reported(data, wanted, own, None), matrices


def _scored(data: core.Patterns, wanted: Array, own: tuple, grid: core.Grid) -> tuple:
    model = own[0](own[2])
    theta, se = core.eap(model, dataclasses.replace(data, single=False), grid)
    return theta, se, (theta - model.mean[:1]) / jnp.sqrt(model.covariance[0])
