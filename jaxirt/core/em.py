"""The EM algorithm of Bock and Aitkin."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from jaxirt.core.implicit import constant, stationary
from jaxirt.core.likelihood import expected_counts, log_likelihood, tabulate
from jaxirt.core.linear import contract, whiten
from jaxirt.core.marginal import Problem
from jaxirt.core.model import Model
from jaxirt.core.optimize import Solution, minimize
from jaxirt.core.patterns import Chunk, Patterns
from jaxirt.core.quadrature import Rule
from jaxirt.core.sampled import Sampled


def fit_em(
    problem: Problem,
    start: Float[Array, " parameters"],
    *,
    max_evaluations: Int[Array, ""] | int = 5000,
) -> Solution:
    """Alternate E steps, which are what is counted, with M steps.

    EM's own steps shrink long before it arrives, so it stops by the rule of `fit_marginal`: when
    a Newton-like step would gain next to nothing.
    """
    given, (problem, start) = problem, constant((problem, start))
    whitener, complete = whiten(problem.metric(start)), problem.metric(start, profile=False)
    tolerance = problem.tolerance() / 10

    def cycle(state: tuple[Array, Solution]) -> tuple[Array, Solution]:
        u, last = state
        loglik, expected = _e_step(problem, u)

        def objective(u: Array) -> Array:
            return problem.penalty_at(u) - expected(problem.parameters(u))

        # At the E step's own point, the expected and the marginal log-likelihood share a gradient.
        gain = (contract("pq,q->p", whitener, jax.grad(objective)(u)) ** 2).sum() / 2
        better = minimize(
            objective, lambda _: complete, u, tolerance=gain / 1e4, max_evaluations=10
        )
        value = problem.penalty_at(u) - loglik
        return better.x, Solution(u, value, gain, gain <= tolerance, last.evaluations + 1, whitener)

    def unfinished(state: tuple[Array, Solution]) -> Array:
        return (state[1].gain > tolerance) & (state[1].evaluations < max_evaluations)

    far = jnp.full((), jnp.inf, start.dtype)
    first = Solution(start, far, far, jnp.array(False), jnp.zeros((), int), whitener)
    return stationary(given.objective, jax.lax.while_loop(unfinished, cycle, (start, first))[1])


def _e_step(problem: Problem, u: Array) -> tuple[Array, Callable[[Model], Array]]:
    """The log-likelihood, and the expected complete-data log-likelihood of any model."""
    model, data, rule = problem.parameters(u), problem.data, problem.rule
    if isinstance(rule, Sampled):
        frozen = _Frozen(rule, model)
        return log_likelihood(model, data, rule), lambda new: log_likelihood(new, data, frozen)
    loglik, counts = expected_counts(tabulate(model, data, rule), data, rule)
    return loglik, lambda new: jnp.asarray(optax.tree.vdot(counts, tabulate(new, data, rule)))


class _Frozen(Rule):
    """Averages under a fixed model's posteriors. People's own points have no counts to share."""

    rule: Sampled
    model: Model

    def tables(self, model: Model, data: Patterns) -> Any:
        return model

    def log_marginal(self, tables: Any, chunk: Chunk) -> Float[Array, " persons"]:
        posterior = self.rule.posterior(chunk.own(self.model), chunk)
        return (posterior * self.rule.log_joint(tables, chunk)).sum(1)

    def moments(self, model: Model, tables: Any, chunk: Chunk) -> Float[Array, "2 persons dims"]:
        return self.rule.moments(chunk.own(self.model), tables, chunk)
