"""Preconditioned L-BFGS, with one copy of the objective in the compiled program."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int

from jaxirt.core.blocks import BlockWhitener
from jaxirt.core.line_search import Search
from jaxirt.core.linear import combine, contract, whiten

# Evaluations between one computation of the metric and the next.
ROUND = 25
MEMORY = 12
# No parameter moves further than this in one step, whatever the metric believes.
MAX_MOVE = 2.0

Whitener = Float[Array, "parameters parameters"] | BlockWhitener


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
    whitener: Whitener


def move(whitener: Whitener, w: Float[Array, " parameters"]) -> Float[Array, " parameters"]:
    """From whitened coordinates to the parameters' own."""
    is_matrix = not isinstance(whitener, BlockWhitener)
    return combine(w, whitener) if is_matrix else whitener.move(w)


def minimize(
    objective: Callable[[Array], Array],
    metric: Callable[[Array], Array | BlockWhitener],
    x: Float[Array, " parameters"],
    *,
    tolerance: Float[Array, ""] | float,
    max_evaluations: Int[Array, ""] | int,
    rounding: float | None = None,
) -> Solution:
    """Minimise an objective, given a positive semidefinite approximation of its Hessian.

    The `metric` is that matrix or, if it would be too large, a `BlockWhitener` for it.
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
    zero = jnp.zeros((), x.dtype)

    @jax.jit
    def whitened(x: Array) -> Whitener:
        matrix = metric(x)
        return matrix if isinstance(matrix, BlockWhitener) else whiten(matrix)

    def one_round(last: Solution) -> Solution:
        whitener = whitened(last.x)

        def step(now: Search) -> Search:
            w = now.trial()
            value, gradient = jax.value_and_grad(lambda w: objective(last.x + move(whitener, w)))(w)
            direction: Any
            direction, memory = lbfgs.update(gradient, now.state, w)
            gain = contract("p,p->", gradient, direction) / 2
            room = MAX_MOVE / jnp.abs(move(whitener, direction)).max()
            return now.judge(value, direction, gain, room, memory, rounding)

        def searching(now: Search) -> Array:
            # A negative gain means that the memory holds negative curvature: start afresh.
            unfinished = (now.gain > tolerance) | jnp.isinf(now.value)
            return unfinished & (now.evaluations < limit)

        limit = jnp.minimum(last.evaluations + ROUND, max_evaluations)
        w = jnp.zeros_like(x)
        first = Search.towards(w, w, lbfgs.init(w), last.evaluations)
        end = jax.lax.while_loop(searching, step, first)
        converged = (end.gain >= 0) & (end.gain <= tolerance) & jnp.isfinite(end.value)
        return Solution(
            x=last.x + move(whitener, end.point - converged * end.length * end.direction),
            value=end.value - converged * end.length * end.gain,
            gain=end.gain,
            converged=converged,
            evaluations=end.evaluations,
            whitener=whitener,
        )

    blank = jax.tree.map(jnp.zeros_like, whitened.eval_shape(x))
    return jax.lax.while_loop(
        lambda last: ~last.converged & (last.evaluations < max_evaluations),
        one_round,
        Solution(x, zero + jnp.inf, zero + jnp.inf, jnp.array(False), jnp.zeros((), int), blank),
    )
