"""Preconditioned L-BFGS, with one copy of the objective in the compiled program."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Bool, Float, Int

from jaxirt.core.linear import contract

# Evaluations between one computation of the metric and the next.
ROUND = 25
MEMORY = 12
# No parameter moves further than this in one step, whatever the metric believes.
MAX_MOVE = 2.0


class Solution(NamedTuple):
    """Where an optimiser stopped. Failure is data: nothing is raised.

    `gain` is the predicted fall of the objective over the next step. If it is below the tolerance,
    the run has converged and that last step is taken without another evaluation. `whitener` is
    the inverse Cholesky factor of the last metric.
    """

    x: Float[Array, " parameters"]
    value: Float[Array, ""]
    gain: Float[Array, ""]
    converged: Bool[Array, ""]
    evaluations: Int[Array, ""]
    whitener: Float[Array, "parameters parameters"]


class _Search(NamedTuple):
    """A line search from `w`, the best point so far in whitened coordinates."""

    w: Array
    value: Array
    direction: Array
    gain: Array
    length: Array
    memory: Any
    evaluations: Array


def whiten(metric: Float[Array, "size size"]) -> Float[Array, "size size"]:
    """The inverse Cholesky factor of a positive semidefinite matrix."""
    identity = jnp.eye(len(metric), dtype=metric.dtype)
    # The ridge carries padding, and directions about which the data say nothing.
    metric += identity * jnp.sqrt(jnp.finfo(metric.dtype).eps) * (1 + metric)
    root = jax.lax.linalg.cholesky(metric, symmetrize_input=False)
    return solve_triangular(root, identity, lower=True)


def minimize(
    objective: Callable[[Array], Array],
    metric: Callable[[Array], Array],
    x: Float[Array, " parameters"],
    *,
    tolerance: Float[Array, ""] | float,
    max_evaluations: Int[Array, ""] | int,
    rounding: float | None = None,
) -> Solution:
    """Minimise an objective, given a positive semidefinite approximation of its Hessian.

    `optax.scale_by_lbfgs` works in the coordinates that whiten the metric. The line search steps
    back from points where the objective is not finite, so such points can mark a constraint.
    `rounding` is the objective's relative error, if that is more than its precision implies.

    >>> best = minimize(lambda x: jnp.cosh(x - 1).sum(), lambda x: jnp.eye(2), jnp.zeros(2),
    ...                 tolerance=1e-6, max_evaluations=50)
    >>> bool(best.converged), [round(float(x), 3) for x in best.x]
    (True, [1.0, 1.0])
    """
    lbfgs = optax.scale_by_lbfgs(MEMORY, scale_init_precond=False)
    rounding = rounding or 16 * float(jnp.finfo(x.dtype).eps)
    zero, identity = jnp.zeros((), x.dtype), jnp.eye(x.size, dtype=x.dtype)

    def one_round(last: Solution) -> Solution:
        whitener = whiten(metric(last.x))

        def move(w: Array) -> Array:
            return contract("p,pq->q", w, whitener)

        def step(now: _Search) -> _Search:
            w = now.w - now.length * now.direction
            value, gradient = jax.value_and_grad(lambda w: objective(last.x + move(w)))(w)
            direction: Any
            direction, memory = lbfgs.update(gradient, now.memory, w)
            gain = contract("p,p->", gradient, direction) / 2
            length = jnp.minimum(1, MAX_MOVE / jnp.abs(move(direction)).max())
            enough = now.value - 2e-4 * now.length * now.gain + rounding * jnp.abs(value)
            return optax.tree.where(
                (value <= enough) & jnp.isfinite(value + gain),
                _Search(w, value, direction, gain, length, memory, now.evaluations + 1),
                now._replace(length=now.length / 3, evaluations=now.evaluations + 1),
            )

        def searching(now: _Search) -> Array:
            # A negative gain means that the memory holds negative curvature: start afresh.
            unfinished = (now.gain > tolerance) | jnp.isinf(now.value)
            return unfinished & (now.evaluations < limit)

        limit = jnp.minimum(last.evaluations + ROUND, max_evaluations)
        w = jnp.zeros_like(x)
        first = _Search(w, zero + jnp.inf, w, zero, zero, lbfgs.init(w), last.evaluations)
        end = jax.lax.while_loop(searching, step, first)
        converged = (end.gain >= 0) & (end.gain <= tolerance) & jnp.isfinite(end.value)
        return Solution(
            x=last.x + move(end.w - converged * end.length * end.direction),
            value=end.value - converged * end.length * end.gain,
            gain=end.gain,
            converged=converged,
            evaluations=end.evaluations,
            whitener=whitener,
        )

    return jax.lax.while_loop(
        lambda last: ~last.converged & (last.evaluations < max_evaluations),
        one_round,
        Solution(x, zero + jnp.inf, zero + jnp.inf, jnp.array(False), jnp.zeros((), int), identity),
    )
