"""Drives a marginal fit from the host: optimise, check the grid, refine it, and say how it went."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import numpy as np
import scipy.linalg
from jaxtyping import Array
from tqdm import tqdm

from jaxirt.core.covariance import observed_information
from jaxirt.core.items import Quantity
from jaxirt.core.marginal import Problem, fit_marginal
from jaxirt.core.model import Model
from jaxirt.core.optimize import ROUND, Solution
from jaxirt.data.codes import listing
from jaxirt.data.packing import n_persons
from jaxirt.fitting import grids
from jaxirt.fitting.precision import compiled
from jaxirt.fitting.progress import advance

MAX_PASSES = 1000
# The largest accepted error of the integral, in nats of the whole log-likelihood.
GRID_TOLERANCE = 0.004
# Past this slope an item is a step function, and its likelihood has no maximum worth the name.
MAX_SLOPE = 25.0


class Step(NamedTuple):
    """The optimiser's result, and the model there."""

    solution: Solution
    model: Model
    report: list[Quantity]
    penalty: float

    def steep_items(self) -> np.ndarray:
        slopes = [np.abs(q.value * q.exists) for q in self.report if q.name == "slope"]
        spread = np.sqrt(self.model.covariance.max((1, 2), keepdims=True))
        steep = [(slope * spread > MAX_SLOPE).any((0, 2)) for slope in slopes]
        return np.flatnonzero(np.any(steep, axis=0))


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A finished marginal fit. `trouble` is empty if it converged, and otherwise says why not."""

    problem: Problem
    step: Step
    n_free: int
    loglik: float
    integration_error: float
    passes: int
    trouble: str

    @property
    def u(self) -> np.ndarray:
        return np.asarray(self.step.solution.x)

    @functools.cached_property
    def covariance(self) -> np.ndarray:
        """The inverse observed information; NaN throughout if that is not positive definite."""
        free = np.s_[: self.n_free, : self.n_free]
        matrix = _observed_information(self.problem, self.u)
        covariance = np.zeros_like(matrix)
        try:
            covariance[free] = scipy.linalg.cho_solve(
                scipy.linalg.cho_factor(matrix[free]), np.eye(self.n_free)
            )
        except (scipy.linalg.LinAlgError, ValueError):
            covariance[free] = np.nan
        return covariance


def run(problem: Problem, u: np.ndarray | Array, passes: int) -> Step:
    """Make at most so many passes over the data."""
    return _run(problem, np.asarray(u), np.asarray(passes))


def optimize(problem: Problem, u: np.ndarray | Array, bar: tqdm) -> tuple[Step, int]:
    """Optimise on the problem's own grid, a round at a time. Also return the passes made."""
    passes, value = 0, np.inf
    while True:
        step = run(problem, u, ROUND)
        solution = step.solution
        passes += int(solution.evaluations)
        advance(bar, f"objective {solution.value:,.2f}")
        stuck = not solution.value < value
        if solution.converged or stuck or passes >= MAX_PASSES or step.steep_items().size:
            return step, passes
        u, value = solution.x, solution.value


def estimate(
    problem: Problem, u: np.ndarray | Array, n_free: int, names: list, bar: tqdm
) -> Estimate:
    """Optimise, and refine the grid until a copy shifted by half a spacing agrees with it."""
    passes = 0
    while True:
        step, used = optimize(problem, u, bar)
        u, n_nodes = step.solution.x, len(problem.rule.nodes)
        check = run(dataclasses.replace(problem, rule=grids.grid(n_nodes, 0.5)), u, 1)
        passes += used + 1
        error = abs(float(check.solution.value - step.solution.value)) / 2
        # Errors of opposite sign can cancel in the value, but not in every entry of the gradient.
        settled = check.solution.gain <= min(GRID_TOLERANCE, 1e-7 * n_persons(problem.data))
        if steep := [names[j] for j in step.steep_items()]:
            trouble = (
                f"the slope of {listing(steep)} grows without bound. Such an item repeats another, "
                "or is all but determined by the rest: remove it"
            )
        elif not step.solution.converged:
            trouble = f"the optimiser stopped short of a maximum after {passes} passes"
        elif error <= GRID_TOLERANCE and settled:
            trouble = ""
        elif n_nodes == grids.SIZES[-1]:
            trouble = f"the integral is still {error:.2g} out on the finest grid"
        else:
            n_nodes = max(grids.finer_size(n_nodes), grids.informed_size(step.model))
            problem = dataclasses.replace(problem, rule=grids.grid(n_nodes))
            continue
        # Half way between the two values lies that of the grid that has both sets of nodes.
        loglik = float(step.penalty - (step.solution.value + check.solution.value) / 2)
        step = step._replace(solution=step.solution._replace(whitener=check.solution.whitener))
        return Estimate(problem, step, n_free, loglik, error, passes, trouble)


@compiled
def _run(problem: Problem, u: Array, passes: Array) -> tuple:
    solution = fit_marginal(problem, u, max_evaluations=passes)
    model = problem.parameters(solution.x)
    report = jax.vmap(lambda group: group.items.report())(model)
    penalty = 0.0 if problem.penalty is None else problem.penalty(solution.x)
    return Step(solution, model, report, penalty)  # pyright: ignore[reportArgumentType]


_observed_information = compiled(observed_information)
