"""Maximum marginal likelihood."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxirt.core.likelihood import log_likelihood
from jaxirt.core.metric import approximate_information
from jaxirt.core.optimize import Solution, minimize
from jaxirt.core.parameters import ParameterMap
from jaxirt.core.patterns import Patterns
from jaxirt.core.quadrature import Grid


class Problem(eqx.Module):
    """What a marginal fit minimises: minus the log-likelihood, plus a convex penalty if any."""

    parameters: ParameterMap
    data: Patterns
    rule: Grid
    penalty: Callable[[Array], Array] | None = None

    def objective(self, u: Float[Array, " parameters"]) -> Float[Array, ""]:
        value = -log_likelihood(self.parameters(u), self.data, self.rule)
        return value if self.penalty is None else value + self.penalty(u)

    def metric(self, u: Float[Array, " parameters"]) -> Float[Array, "parameters parameters"]:
        """An approximation to the objective's Hessian."""
        matrix = approximate_information(u, self.parameters, self.data, self.rule)
        return matrix if self.penalty is None else matrix + jax.hessian(self.penalty)(u)


def fit_marginal(
    problem: Problem,
    start: Float[Array, " parameters"],
    *,
    max_evaluations: Int[Array, ""] | int = 500,
) -> Solution:
    """Maximise the marginal likelihood. Each evaluation is one pass over the data.

    The fit has converged when the next step would gain less than 1e-9 nats a person and 1e-3 in
    all, or than the precision can resolve. Data with an item that nobody answered never converge.
    """
    answered = problem.data.answered.sum(0)
    rounding = jnp.finfo(start.dtype).eps * answered.sum() / 100
    solution = minimize(
        problem.objective,
        problem.metric,
        start,
        tolerance=jnp.maximum(jnp.minimum(1e-9 * problem.data.size.sum(), 1e-3), rounding),
        max_evaluations=max_evaluations,
    )
    return solution._replace(converged=solution.converged & (answered > 0).all())
