"""Drives a marginal fit from the host: optimise, check the rule, refine it, and say how it went."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array
from tqdm import tqdm

from jaxirt import core
from jaxirt.core.optimize import ROUND
from jaxirt.fitting import faults
from jaxirt.fitting.plans import Plan, Sampling
from jaxirt.fitting.precision import compiled
from jaxirt.fitting.problems import Setup
from jaxirt.fitting.progress import advance
from jaxirt.fitting.uncertainty import Uncertainty, invert

# For each algorithm: the function, the passes between looks from the host, and the most passes.
ALGORITHMS = {"quasi-newton": (core.fit_marginal, ROUND, 1000), "em": (core.fit_em, 200, 20_000)}


class Step(NamedTuple):
    """The optimiser's result, and the model there."""

    solution: core.Solution
    model: core.Model
    report: list[core.Quantity]
    penalty: Any


@dataclasses.dataclass(frozen=True)
class Estimate:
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

    @functools.cached_property
    def n_free(self) -> int:
        return int(self.setup.slots.index.max()) + 1

    @property
    def trouble(self) -> str:
        """`stopped`, or a singular information matrix once that has been computed."""
        if self.stopped or "uncertainty" not in vars(self):
            return self.stopped
        return faults.undetermined(self.setup.slots, self.uncertainty.lost)

    @functools.cached_property
    def uncertainty(self) -> Uncertainty:
        problem = self.problem
        if self.plan.dims > 1:
            rule = Sampling(self.plan.dims, 256).rule(self.step.model, problem.data)
            problem = dataclasses.replace(problem, rule=rule)
        hessian, meat = _observed_information(problem, self.u, self.setup.squared_weights)
        limits = faults.largest_errors(self.setup.slots, self.u)
        return invert(hessian, meat, np.asarray(self.step.solution.whitener), limits)

    def looks_flat(self) -> bool:
        """Whether the cheap signs of a singular information matrix call for the exact one."""
        slots, whitener = self.setup.slots, np.asarray(self.step.solution.whitener)
        rough = np.sqrt((whitener**2).sum(0))[: self.n_free]
        wide = rough > faults.largest_errors(slots, self.u) / 50
        few_items = slots.factors.pattern.sum(0).min() <= 3
        # Two factors that nobody answered together have no correlation, which the metric misses.
        rates = np.asarray(self.problem.data.answered) / np.asarray(self.problem.data.size)[:, None]
        apart = (
            self.plan.dims > 1 and (rates[..., None] * slots.factors.pattern).max(1).min() <= 0.5
        )
        return bool(few_items or apart or self.passes > 40 * self.plan.dims or wide.any())


def run(
    problem: core.Problem, u: np.ndarray | Array, passes: int, algorithm: str = "quasi-newton"
) -> Step:
    """Make at most so many passes over the data."""
    return _run(ALGORITHMS[algorithm][0], problem, np.asarray(u), np.asarray(passes))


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
        # Asymptotes start far from their estimates, so the first metric is soon out of date.
        early = not passes and setup.slots.on_logit.any()
        step = run(problem, u, min(6, per_round) if early else per_round, algorithm)
        solution = step.solution
        passes += int(solution.evaluations)
        advance(bar, f"objective {solution.value:,.2f}")
        if solution.converged or not solution.value < value or passes >= most:
            return step, passes
        u, value = np.asarray(solution.x), solution.value
        if faults.runaway(setup.slots, u):
            return step, passes


def estimate(
    setup: Setup,
    problem: core.Problem,
    plan: Plan,
    u: np.ndarray | Array,
    bar: tqdm,
    algorithm: str = "quasi-newton",
) -> Estimate:
    """Optimise, and refine the rule until its twin agrees with it."""
    passes, n_free = 0, int(setup.slots.index.max()) + 1
    while True:
        step, used = optimize(setup, problem, u, bar, algorithm)
        u, twin = np.asarray(step.solution.x), plan.rule(step.model, problem.data, twin=True)
        check = run(dataclasses.replace(problem, rule=twin), u, 1, algorithm).solution
        passes += used + 1
        error = abs(float(check.value - step.solution.value)) / 2
        max_error, max_gain = plan.tolerances(problem.data, n_free)
        stopped = faults.runaway(setup.slots, u) or faults.at_bound(setup.slots, u)
        if not stopped and not step.solution.converged:
            stopped = f"the optimiser stopped short of a maximum after {passes} passes"
        # Errors of opposite sign can cancel in the value, but not in every entry of the gradient.
        if not stopped and not (error <= max_error and check.gain <= max_gain):
            if finer := plan.finer(step.model):
                plan = finer
                problem = dataclasses.replace(problem, rule=plan.rule(step.model, problem.data))
                continue
            stopped = f"the integral is still {error:.2g} out with the finest rule"
        # Half way between the two values lies that of the rule that has both sets of nodes.
        loglik = float(step.penalty - (step.solution.value + check.value) / 2)
        step = step._replace(solution=step.solution._replace(whitener=check.whitener))
        result = Estimate(setup, problem, plan, step, loglik, error, passes, stopped)
        if not stopped and result.looks_flat():
            _ = result.uncertainty
        return result


def _steps(algorithm: Any, problem: core.Problem, u: Array, passes: Array) -> Step:
    solution = algorithm(problem, u, max_evaluations=passes)
    model = problem.parameters(solution.x)
    report = jax.vmap(lambda group: group.items.report())(model)
    return Step(solution, model, report, problem.penalty_at(solution.x))


# On small data, filtering the arguments would cost as much as a pass.
_run = compiled(_steps, functools.partial(jax.jit, static_argnums=0))
_observed_information = compiled(core.observed_information)
