"""One regression by Newton's method, written to be mapped over masks of predictors."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int

from jaxirt.core.arrays import AnyArray
from jaxirt.core.jpd.families import Family
from jaxirt.core.line_search import Search
from jaxirt.core.linear import contract

MAX_EVALUATIONS = 200
# No parameter moves further than this in one step.
MAX_MOVE = 3.0


class Blocks(NamedTuple):
    """Weighted rows, of which the first `used` blocks count.

    The rows of a block share their `Family.local` parameters: an ordinal block has one `y`.
    """

    design: Float[AnyArray, "blocks predictors rows"]
    y: Float[AnyArray, "blocks rows"]
    weights: Float[AnyArray, "blocks rows"]
    used: Int[AnyArray, ""]


class Regression(NamedTuple):
    """`x` holds the coefficients, then the family's extra parameters. `loglik` is unpenalised.

    `drift` is the last step in the coefficients. It stays large if the maximum is at infinity.
    """

    x: Float[Array, " parameters"]
    loglik: Float[Array, ""]
    converged: Bool[Array, ""]
    drift: Float[Array, " predictors"]
    evaluations: Int[Array, ""]


class NewtonState(NamedTuple):
    """Whether the last Hessian was free of negative curvature."""

    convex: Bool[Array, ""]


def scale_by_newton() -> optax.GradientTransformationExtraArgs:
    """Divide gradients by `hessian`, raising its pivots where needed to point the way down.

    The rule is Gill and Murray's, and changes no positive definite matrix. The elimination is
    written out because batched LAPACK calls from several threads can deadlock XLA's pool.
    """

    def update(updates: Any, state: Any, params: Any = None, **extra_args: Any) -> tuple:
        hessian = extra_args["hessian"]
        eps, place = float(jnp.finfo(hessian.dtype).eps), jnp.arange(len(hessian))
        scale = jax.lax.rsqrt(jnp.abs(jnp.diag(hessian)) + eps)

        def eliminate(k: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            system, convex = carry
            column = system[:, k]
            least = jnp.where(place > k, column**2, eps**0.75).max()
            row = system[k][None] / jnp.maximum(jnp.abs(column[k]), least)
            system = jnp.where((place == k)[:, None], row, system - column[:, None] * row)
            return system, convex & (column[k] > least - eps**0.4)

        system = jnp.column_stack([hessian * scale[None], updates]) * scale[:, None]
        system, convex = jax.lax.fori_loop(0, len(place), eliminate, (system, jnp.array(True)))
        return scale * system[:, -1], NewtonState(convex)

    return optax.GradientTransformationExtraArgs(
        lambda params: NewtonState(jnp.array(False)), update
    )


def regress(
    family: Family,
    blocks: Blocks,
    start: Float[Array, " parameters"],
    refuge: Float[Array, " parameters"],
    free: Bool[Array, " parameters"],
    precision: Float[Array, " parameters"],
    tolerance: Float[Array, ""] | float,
) -> Regression:
    """Maximise the log-likelihood less `sum(precision x^2) / 2` over the `free` parameters.

    A start with no finite likelihood is drawn towards `refuge`. Once a step should end within
    `tolerance` of the maximum, it is taken without another evaluation.
    """
    newton, rounding = scale_by_newton(), 64 * float(jnp.finfo(start.dtype).eps)
    both = free[:, None] & free[None]

    def step(now: Search) -> Search:
        x = now.trial()
        loglik, score, curvature = _derivatives(family, blocks, x)
        value, gradient = (precision * x**2).sum() / 2 - loglik, free * (precision * x - score)
        hessian = jnp.where(both, jnp.diag(precision) - curvature, jnp.eye(len(x), dtype=x.dtype))
        direction: Any
        direction, state = newton.update(gradient, now.state, hessian=hessian)
        gain, room = (gradient * direction).sum() / 2, MAX_MOVE / jnp.abs(direction).max()
        return now.judge(value, free * direction, gain, room, state, rounding)

    def arrived(now: Search) -> Array:
        # The step's third-order term, which is what it leaves undone.
        error = now.gain * (now.gain + jnp.abs(now.direction).max())
        return (error <= tolerance) & now.state.convex

    end = jax.lax.while_loop(
        lambda now: ~arrived(now) & (now.evaluations < MAX_EVALUATIONS),
        step,
        Search.towards(start, refuge, newton.init(start), jnp.array(0)),
    )
    # A long step that gains nothing lies along a flat ridge, and is better not taken.
    last = arrived(end) & (jnp.abs(end.direction).max() < 0.1)
    x = end.point - last * end.direction
    loglik = (precision * x**2).sum() / 2 - end.value + last * end.gain
    drift = end.direction[: blocks.design.shape[1]]
    return Regression(x, loglik, arrived(end), drift, end.evaluations)


def _derivatives(family: Family, blocks: Blocks, x: Array) -> tuple[Array, Array, Array]:
    """The log-likelihood with its gradient and Hessian, from each row's own derivatives."""

    def add(block: Array, totals: tuple) -> tuple:
        rows = blocks.design[block], blocks.y[block], blocks.weights[block]
        return optax.tree.add(totals, _block_derivatives(family, *rows, x))

    zeros = (jnp.zeros((), x.dtype), jnp.zeros_like(x), jnp.zeros((len(x), len(x)), x.dtype))
    return jax.lax.fori_loop(0, blocks.used, add, zeros)


# Batching a loop traces its body several times, unless the body is jitted.
@jax.jit
def _block_derivatives(family: Family, design: Array, y: Array, weights: Array, x: Array) -> tuple:
    """Under `vmap`, every sum over rows is one matrix product that all the masks share."""
    width = len(design)
    coefficients, extra = x[:width], x[width:]
    point = (contract("p,pr->r", coefficients, design), *family.local(y[0], extra))
    kernel = jax.jit(functools.partial(family.kernel, y))
    # Each row's log density, and its derivatives by one and by two of the point's entries.
    value, first, second = jnp.zeros_like(y), {}, {}
    for i, j in itertools.combinations_with_replacement(range(len(point)), 2):
        (value, first[i]), (_, second[i, j]) = _along(_along(kernel, i), j)(*point)

    def total(terms: Array, by: Array) -> Array:
        return contract("r,...r->...", terms, by)

    weighted, others = design * weights[None], range(1, len(point))
    # Only one triangle of the Hessian is summed.
    i, j = np.triu_indices(width)
    place = np.zeros((width, width), int)
    place[i, j] = place[j, i] = np.arange(len(i))
    gradient = total(first[0], weighted)
    hessian = total(second[0, 0], weighted[i] * design[j])[place]
    if others:
        # The chain rule, from the block's own extra parameters back to all of them.
        pick = jax.jacfwd(family.local, 1)(y[0], extra)
        mixed = jnp.stack([total(second[0, i], weighted) for i in others])
        sums = {pair: total(terms, weights) for pair, terms in second.items() if pair[0]}
        own = jnp.array([[sums[min(i, j), max(i, j)] for j in others] for i in others])
        slope = jnp.stack([total(first[i], weights) for i in others])
        gradient = jnp.concatenate([gradient, contract("l,le->e", slope, pick)])
        mixed, own = contract("lp,le->pe", mixed, pick), contract("lm,le,mf->ef", own, pick, pick)
        hessian = jnp.block([[hessian, mixed], [mixed.T, own]])
    return total(value, weights), gradient, hessian


def _along(function: Callable, axis: int) -> Callable:
    """The function together with its derivative by one argument, row by row."""

    def both(*point: Array) -> tuple:
        def varied(x: Array) -> Any:
            return function(*point[:axis], x, *point[axis + 1 :])

        return jax.jvp(varied, (point[axis],), (jnp.ones_like(point[axis]),))

    return both
