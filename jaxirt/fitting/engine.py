"""Drives a marginal fit from the host: optimise, check the rule, refine it, and say how it went."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array
from tqdm import tqdm

from jaxirt import core
from jaxirt.core.marginal import METRIC_REACH
from jaxirt.core.optimize import ROUND
from jaxirt.core.tallies import mean_lengths
from jaxirt.fitting import faults, uncertainty
from jaxirt.fitting.plans import Plan, Sampling
from jaxirt.fitting.precision import Portable
from jaxirt.fitting.problems import Setup
from jaxirt.fitting.programs import compiled
from jaxirt.fitting.progress import advance
from jaxirt.fitting.slots import Slots
from jaxirt.fitting.uncertainty import Uncertainty

MOST_PASSES = 1000
# A slope is taken to have no maximum only on a grid of this size.
STEEP_NODES = 96
# Past so many parameters, the metric is kept by item.
MAX_DENSE = 1000
# For each algorithm: the function, the passes between looks from the host, and the most passes.
ALGORITHMS = {
    "quasi-newton": (core.fit_marginal, ROUND, MOST_PASSES),
    "em": (core.fit_em, 200, 20_000),
}


class Step(NamedTuple):
    """The optimiser's result, and the model there."""

    solution: core.Solution
    model: core.Model
    report: list[core.Quantity]
    penalty: Any


@dataclasses.dataclass(frozen=True)
class Estimate(Portable):
    """A finished marginal fit. `stopped` is empty unless the optimiser or the rule fell short."""

    setup: Setup
    problem: core.Problem
    plan: Plan
    step: Step
    loglik: float
    integration_error: float
    passes: int
    stopped: str

    @property
    def u(self) -> np.ndarray:
        return np.asarray(self.step.solution.x)

    @property
    def n_free(self) -> int:
        return self.setup.slots.n_free

    @property
    def trouble(self) -> str:
        """`stopped`, or a singular information matrix once that has been computed."""
        if self.stopped or "uncertainty" not in vars(self):
            return self.stopped
        return faults.undetermined(self.setup.slots, self.uncertainty.lost)

    @functools.cached_property
    def uncertainty(self) -> Uncertainty:
        problem, u = dataclasses.replace(self.problem, data=self.setup.patterns), self.u
        limits, squares = faults.largest_errors(self.setup.slots, u), self.setup.squared_weights
        if problem.data.sparse:
            hessian, meat = _item_information(problem, u, squares)
            return uncertainty.invert_by_item(hessian, meat, limits, len(u))
        if problem.blocked and len(u) > uncertainty.MAX_COVARIANCE:
            return uncertainty.withheld(len(u))
        whitener: Any = _whitener(problem, u) if problem.blocked else self.step.solution.whitener
        if self.plan.dims > 1:
            rule = Sampling(self.plan.dims, 256).rule(self.step.model, problem.data)
            problem = dataclasses.replace(problem, rule=rule)
        hessian, meat = _observed_information(problem, u, squares)
        return uncertainty.invert(hessian, meat, whitener, limits)

    def looks_flat(self) -> bool:
        """Whether the cheap signs of a singular information matrix call for the exact one."""
        slots, rough = self.setup.slots, uncertainty.rough_errors(self.step.solution.whitener)
        # Two factors that nobody answered together have no correlation, which the metric misses.
        rates = np.asarray(self.problem.data.answered) / np.asarray(self.problem.data.size)[:, None]
        apart = (
            self.plan.dims > 1 and (rates[..., None] * slots.factors.pattern).max(1).min() <= 0.5
        )
        if apart or faults.looks_flat(slots, self.u, rough, self.passes):
            return True
        data = self.setup.patterns
        return faults.may_have_short_forms(data) and (_mean_lengths(data) <= faults.FEW_ITEMS).any()


def run(
    problem: core.Problem,
    u: np.ndarray | Array,
    passes: int,
    algorithm: str = "quasi-newton",
    *,
    first: bool = True,
) -> Step:
    """Make at most so many passes over the data. `first` is false in a fit's later rounds."""
    options = {} if algorithm == "em" else {"reach": reach(first)}
    return _run(ALGORITHMS[algorithm][0], problem, np.asarray(u), np.asarray(passes), **options)


def reach(first: bool) -> np.ndarray:
    """After a round, what still moves far is mostly running away, which L-BFGS shows sooner."""
    return np.array(METRIC_REACH if first else np.inf)


def goes_on(solution: core.Solution, before: Any, passes: Any, most: int = MOST_PASSES) -> Any:
    """Whether a fit, or each of a stack, is unfinished and has gained on its value `before`."""
    return ~solution.converged & (solution.value < before) & (passes < most)


def starts_again(plan: Plan, slots: Slots, u: np.ndarray) -> bool:
    """A slope can run away between the nodes of a coarse grid, past the maximum that it has."""
    return plan.dims == 1 and plan.size < STEEP_NODES and bool(faults.too_steep(slots, u).any())


def optimize(
    setup: Setup,
    problem: core.Problem,
    u: np.ndarray | Array,
    bar: tqdm,
    algorithm: str = "quasi-newton",
) -> tuple[Step, int]:
    """Optimise with the problem's own rule, a round at a time. Also return the passes made."""
    _, per_round, most = ALGORITHMS[algorithm]
    passes, value = 0, np.inf
    while True:
        step = run(problem, u, per_round, algorithm, first=not passes)
        solution = step.solution
        passes += int(solution.evaluations)
        advance(bar, f"objective {solution.value:,.2f}")
        u = np.asarray(solution.x)
        if not goes_on(solution, value, passes, most) or faults.runaway(setup.slots, u):
            return step, passes
        value = solution.value


def estimate(
    setup: Setup,
    problem: core.Problem,
    plan: Plan,
    u: np.ndarray | Array,
    bar: tqdm,
    algorithm: str = "quasi-newton",
) -> Estimate:
    """Optimise, and refine the rule until its twin agrees with it."""
    passes, start = 0, u
    while True:
        step, used = optimize(setup, problem, u, bar, algorithm)
        u, twin = np.asarray(step.solution.x), plan.rule(step.model, problem.data, twin=True)
        check = run(dataclasses.replace(problem, rule=twin), u, 1, algorithm).solution
        passes += used + 1
        error, close = plan.agreement(step.solution.value, check, problem.data, setup.slots.n_free)
        stopped = faults.stopped(setup.slots, u, bool(step.solution.converged), passes)
        finer = None
        if stopped and starts_again(plan, setup.slots, u):
            finer, u = dataclasses.replace(plan, size=STEEP_NODES), start  # pyright: ignore
        elif not stopped and not close and not (finer := plan.finer(step.model)):
            stopped = faults.inexact(error)
        if finer:
            plan = finer
            rule, probe = plan.rule(step.model, problem.data), problem.probe and plan.probe()
            problem = dataclasses.replace(problem, rule=rule, probe=probe)
            continue
        # Half way between the two values lies that of the rule that has both sets of nodes.
        loglik = float(step.penalty - (step.solution.value + check.value) / 2)
        step = step._replace(solution=step.solution._replace(whitener=check.whitener))
        result = Estimate(setup, problem, plan, step, loglik, float(error), passes, stopped)
        if not stopped and result.looks_flat():
            _ = result.uncertainty
        return result


def _steps(
    algorithm: Any, problem: core.Problem, u: Array, passes: Array, **options: Array
) -> Step:
    solution = algorithm(problem, u, max_evaluations=passes, **options)
    model = problem.parameters(solution.x)
    return Step(solution, model, model.report(), problem.penalty_at(solution.x))


_run = compiled(_steps)
_mean_lengths = compiled(mean_lengths)
_observed_information = compiled(core.observed_information)
_item_information = compiled(core.item_information)
_whitener = compiled(lambda problem, u: core.whiten(problem.metric(u)))
