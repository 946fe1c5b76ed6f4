"""Surprisal curves by penalised marginal likelihood, with the penalties chosen from the data."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import scipy
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.families.spline import bend_roughness
from jaxirt.core.parameters import FIXED
from jaxirt.data.coding import Coding
from jaxirt.data.responses import Responses
from jaxirt.fitting import engine, faults, grids, orientation, problems
from jaxirt.fitting.axes import REACH
from jaxirt.fitting.factors import parse_factors
from jaxirt.fitting.families import Builder
from jaxirt.fitting.plans import Line, first_plan
from jaxirt.fitting.programs import compiled
from jaxirt.fitting.progress import advance, progress
from jaxirt.fitting.slots import Slots

# The penalties that an item can get. The largest leaves no bend to speak of.
PENALTIES = np.geomspace(0.01, 1e7, 91)
# The search starts from loose curves, which show what the items can only do together.
FIRST, ROUNDS = 1.0, 4
# On a rating scale, curves that give a larger share of people several minima have bent to suit a
# response style, such as a taste for both extremes, and no longer follow one trait.
MAX_AMBIGUOUS = 0.1
# The prior standard deviation of an unordered option's slope. It keeps the curve of an option that
# only a few extreme people chose finite.
SLOPE_SD = 3.0

_roughness = compiled(bend_roughness)


class Penalised(NamedTuple):
    estimate: engine.Estimate
    penalty: np.ndarray
    edf: np.ndarray
    search: pd.DataFrame
    reversed_items: list


class Straight(eqx.Module):
    """Builds items that are not yet bent."""

    base: Builder
    basis: core.Basis

    def __call__(self, start: core.Start) -> core.Bent:
        flat = jnp.zeros((*start.intercept.shape, self.basis.size))
        bend = core.Spline(flat, start.mask, self.basis)
        return core.Bent(base=self.base(start), bend=bend, mask=start.mask)


def base_families(coding: Coding) -> list[str]:
    return ["graded" if item.ordered else "nominal" for item in coding.items]


def fit_penalised(
    data: Responses, coding: Coding, basis: core.Basis, penalty: float | None
) -> Penalised:
    """With no penalty given, each item gets the one of highest Laplace-approximate evidence."""
    families = base_families(coding)
    factors, each = parse_factors(1, coding.names), np.ones(len(coding.items))
    with progress("Fitting surprisal curves", 4 if penalty else 4 + ROUNDS) as bar:
        build = Straight(Builder.of(families, "logit"), basis)
        setup = problems.set_up(data, coding, factors, build)
        slots, patterns = setup.slots, setup.people.patterns
        slots.pinned[:, slots.item < 0] = True
        parameters, u = slots.parameters()
        advance(bar)
        index = np.asarray(parameters.items)[0]
        ridge, rough = _penalty_blocks(slots, basis)
        # Splines are less smooth than logistic curves, and their integrals converge more slowly.
        plan = Line(max(64, grids.finer_size(first_plan(slots, patterns).size)))
        rule = plan.rule(parameters.template, patterns)

        def matrices(strengths: np.ndarray) -> np.ndarray:
            return ridge + strengths[:, None, None] * rough

        def problem(strengths: np.ndarray) -> core.Problem:
            blocks = jax.device_put((index, matrices(strengths)))
            return core.Problem(parameters, patterns, rule, core.Quadratic(*blocks))

        def optimum(strengths: np.ndarray, u: np.ndarray) -> np.ndarray:
            return np.asarray(engine.optimize(setup, problem(strengths), u, bar)[0].solution.x)

        # The unbent fit settles the direction, so that the index rises with the graded theta.
        u = optimum(PENALTIES[-1] * each, u)
        u = u if (mirrored := orientation.mirrored(slots, u)) is None else mirrored
        against = orientation.reversed_items(slots, slots.values_at(u) < 0)

        strengths, floor, history = (penalty or FIRST) * each, 0.0, []
        unbent, finite, design_effect = u, not faults.runaway(slots, u), data.design_effect()
        while penalty is None:
            u = optimum(strengths, u)
            if finite and faults.runaway(slots, u) and floor < PENALTIES[-1]:
                # The bends have set free a slope that the unbent curves hold.
                floor = min(10 * strengths.min(), PENALTIES[-1])
                strengths, u = np.maximum(strengths, floor), unbent
                continue
            there = engine.run(problem(strengths), u, 1)
            ambiguous = float(_ambiguous(there.model, patterns))
            loglik = float(there.penalty - there.solution.value)
            history.append((np.median(strengths), loglik, ambiguous))
            if "nominal" not in families and ambiguous > MAX_AMBIGUOUS and floor < PENALTIES[-1]:
                floor = 2 * max(floor, np.quantile(strengths, 0.25, method="lower"))
            elif len(history) >= ROUNDS:
                break
            covariance = _covariances(there.solution, index)
            best = [
                _best_penalty(*item, rough, u, design_effect)
                for item in zip(index, covariance, strengths, strict=True)
            ]
            if np.array_equal(chosen := np.maximum(best, floor), strengths):
                break
            strengths = chosen
        estimate = engine.estimate(setup, problem(strengths), plan, u, bar)

    # The diagonal of (H + S)^-1 H, which is 1 - (H + S)^-1 S, shares the degrees of freedom out.
    shrunk = _covariances(estimate.step.solution, index) * matrices(strengths)
    edf = (index != FIXED).sum(1) - shrunk.sum((1, 2))
    rounds = pd.RangeIndex(1, len(history) + 1, name="round")
    search = pd.DataFrame(history, rounds, ["median_penalty", "loglik", "ambiguous"])
    return Penalised(estimate, strengths, edf, search, against)


def _covariances(solution: core.Solution, index: np.ndarray) -> np.ndarray:
    """Each item's block of the inverse of the optimiser's metric."""
    root = np.asarray(solution.whitener).T[index] * (index != FIXED)[..., None]
    return root @ root.mT


def _best_penalty(
    index: np.ndarray,
    covariance: np.ndarray,
    penalty: float,
    rough: np.ndarray,
    u: np.ndarray,
    design_effect: float,
) -> float:
    """Maximise one item's evidence, taking the likelihood as normal and the other penalties as set.

    In the coordinates that diagonalise both roughness and information, that is a sum of scalars.
    Sampling weights overstate the log-likelihood by their design effect.
    """
    bends = (index != FIXED) & (rough.diagonal() > 0)
    precision = np.linalg.inv(covariance[np.ix_(bends, bends)])
    sizes, directions = scipy.linalg.eigh(precision, rough[np.ix_(bends, bends)])
    pull = directions.T @ precision @ u[index[bends]]
    total = (sizes - penalty).clip(min=0) + PENALTIES[:, None]
    evidence = (pull**2 / (design_effect * total) + np.log(PENALTIES[:, None] / total)).sum(1) / 2
    # Where no bend is worth a nat, none is kept: it would only fit noise.
    return PENALTIES[evidence.argmax() if evidence.max() > evidence[-1] + 1 else -1]


@compiled
def _ambiguous(model: core.Model, data: core.Patterns) -> Array:
    """The share of people whose F has several minima."""
    mesh = jnp.linspace(-REACH, REACH, 32)
    found = core.index_scores(model.group(0).items, data, mesh, mesh).minima.found
    return (data.weights.ravel() * (found > 1)).sum() / data.size.sum()


def _penalty_blocks(slots: Slots, basis: core.Basis) -> tuple[np.ndarray, np.ndarray]:
    """Each item's ridge on nominal slopes, and the roughness of a bend, whose slots come last."""
    coding, width = slots.coding, slots.width
    n_steps = coding.mask.shape[1] - 1
    fixed, rough = np.zeros((len(coding.items), width, width)), np.zeros((width, width))
    slopes = ((slots.name == "slope") & slots.exists)[: slots.n_own].reshape(-1, width)
    for block, own, item in zip(fixed, slopes, coding.items, strict=True):
        if not item.ordered:
            # Centring makes the ridge the same whichever option is the reference.
            block[np.ix_(own, own)] = (np.eye(own.sum()) - 1 / len(item.labels)) / SLOPE_SD**2
    n_bends = n_steps * basis.size
    rough[-n_bends:, -n_bends:] = np.kron(np.eye(n_steps), _roughness(basis))
    return fixed, rough
