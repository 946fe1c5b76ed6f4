"""Surprisal curves by penalised marginal likelihood, with the penalty chosen from the data."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.families.spline import bend_roughness
from jaxirt.core.parameters import FIXED
from jaxirt.data.coding import Coding
from jaxirt.data.responses import Responses
from jaxirt.fitting import engine, grids, problems
from jaxirt.fitting.factors import parse_factors
from jaxirt.fitting.families import Builder
from jaxirt.fitting.plans import Line, first_plan
from jaxirt.fitting.precision import compiled
from jaxirt.fitting.progress import advance, progress
from jaxirt.fitting.slots import Slots

# The search starts at this penalty and steps by this factor, within these limits.
FIRST, FACTOR, LIMITS = 30.0, 3.0, (0.01, 1e4)
# The prior standard deviation of an unordered option's slope. It keeps the curve of an option that
# only a few extreme people chose finite.
SLOPE_SD = 3.0

_roughness = compiled(bend_roughness)


class Penalised(NamedTuple):
    estimate: engine.Estimate
    penalty: float
    edf: pd.Series
    search: pd.DataFrame


class _Straight(eqx.Module):
    """Builds items that are not yet bent."""

    base: Builder
    basis: core.Basis

    def __call__(self, start: core.Start) -> core.Bent:
        flat = jnp.zeros((*start.intercept.shape, self.basis.size))
        bend = core.Spline(flat, start.mask, self.basis)
        return core.Bent(base=self.base(start), bend=bend, mask=start.mask)


def fit_penalised(
    data: Responses, coding: Coding, basis: core.Basis, penalty: float | None
) -> Penalised:
    """With no penalty given, take the one of highest Laplace-approximate evidence."""
    families = ["graded" if item.ordered else "nominal" for item in coding.items]
    factors = parse_factors(1, coding.names)
    with progress("Fitting surprisal curves", 3 if penalty else 8) as bar:
        setup = problems.set_up(
            data, coding, factors, _Straight(Builder.of(families, "logit"), basis)
        )
        setup.slots.pinned[:, setup.slots.item < 0] = True
        parameters, u = setup.slots.parameters()
        advance(bar)
        index = np.asarray(parameters.items)[0]
        fixed, rough = _penalty_blocks(setup.slots, basis)
        n_bends = ((index != FIXED) & (rough.diagonal() > 0)).sum()
        # Splines are less smooth than logistic curves, and their integrals converge more slowly.
        plan = Line(max(64, grids.finer_size(first_plan(coding, factors, setup.patterns).size)))
        rule = plan.rule(parameters.template, setup.patterns)

        def penalised(strength: float) -> core.Problem:
            quadratic = core.Quadratic(*jax.device_put((index, fixed + strength * rough)))
            return core.Problem(parameters, setup.patterns, rule, quadratic)

        tried: dict[float, tuple[float, Array]] = {}

        def evidence(strength: float, u: np.ndarray | Array) -> float:
            u = engine.optimize(setup, penalised(strength), u, bar)[0].solution.x
            there = engine.run(penalised(strength), u, 1).solution
            volume = np.log(np.diagonal(there.whitener)).sum() + n_bends * np.log(strength) / 2
            tried[strength] = float(volume - there.value), u
            return tried[strength][0]

        if penalty is None:
            penalty = FIRST
            evidence(penalty, u)
            for factor in (1 / FACTOR, FACTOR):
                while LIMITS[0] < (trial := penalty * factor) < LIMITS[1]:
                    if not evidence(trial, tried[penalty][1]) > tried[penalty][0]:
                        break
                    penalty = trial
                if penalty != FIRST:
                    break
            u = tried[penalty][1]
            penalty = _vertex(penalty, {strength: x[0] for strength, x in tried.items()})
        estimate = engine.estimate(setup, penalised(penalty), plan, u, bar)

    # The diagonal of (H + S)^-1 H, which is 1 - (H + S)^-1 S, shares the degrees of freedom out.
    whitener = np.asarray(estimate.step.solution.whitener).T[index] * (index != FIXED)[..., None]
    shrunk = ((whitener @ whitener.mT) * (fixed + penalty * rough)).sum((1, 2))
    edf = pd.Series((index != FIXED).sum(1) - shrunk, coding.index(), name="edf")
    search = pd.DataFrame({"log_evidence": {strength: x[0] for strength, x in tried.items()}})
    search = (search - search.max()).sort_index().rename_axis("penalty")
    return Penalised(estimate, penalty, edf, search)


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


def _vertex(best: float, evidence: dict[float, float]) -> float:
    """The peak of the parabola, in log penalty, through the best penalty and its neighbours."""
    ladder = sorted(evidence)
    at = ladder.index(best)
    if not 0 < at < len(ladder) - 1:
        return best
    low, middle, high = (evidence[strength] for strength in ladder[at - 1 : at + 2])
    bend = low - 2 * middle + high
    return best * FACTOR ** ((low - high) / (2 * bend)) if bend < 0 else best
