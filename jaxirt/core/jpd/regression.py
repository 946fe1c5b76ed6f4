"""One regression by Newton's method, written to be mapped over masks of predictors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int

from jaxirt.core.arrays import AnyArray
from jaxirt.core.jpd.families import Family
from jaxirt.core.linear import contract

MAX_EVALUATIONS = 200
# No parameter moves further than this in one step.
MAX_MOVE = 3.0


class Blocks(NamedTuple):
    """Weighted rows, of which the first `used` blocks count.

    The rows of a block share their `Family.local` parameters: an ordinal block has one `y`.
    """

    design: Float[AnyArray, "blocks rows predictors"]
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


class _Search(NamedTuple):
    """A line search from `x`, the best point so far."""

    x: Array
    value: Array
    direction: Array
    gain: Array
    length: Array
    state: Any
    evaluations: Array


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

    return optax.GradientTransformationExtraArgs(lambda _: NewtonState(jnp.array(False)), update)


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

    A start with no finite likelihood is drawn towards `refuge`. Once a step promises less than
    `tolerance`, it is taken without another evaluation.
    """
    newton, eps = scale_by_newton(), jnp.finfo(start.dtype).eps
    both = free[:, None] & free[None]

    def step(now: _Search) -> _Search:
        x = now.x - now.length * now.direction
        loglik, score, curvature = _derivatives(family, blocks, x)
        value, gradient = (precision * x**2).sum() / 2 - loglik, free * (precision * x - score)
        hessian = jnp.where(both, jnp.diag(precision) - curvature, jnp.eye(len(x), dtype=x.dtype))
        direction: Any
        direction, state = newton.update(gradient, now.state, hessian=hessian)
        gain = (gradient * direction).sum() / 2
        length = jnp.minimum(1, MAX_MOVE / jnp.abs(direction).max())
        enough = now.value - 2e-4 * now.length * now.gain + 64 * eps * jnp.abs(value)
        return optax.tree.where(
            (value <= enough) & jnp.isfinite(value + gain),
            _Search(x, value, free * direction, gain, length, state, now.evaluations + 1),
            now._replace(length=now.length / 3, evaluations=now.evaluations + 1),
        )

    def arrived(now: _Search) -> Array:
        return (now.gain <= tolerance) & now.state.convex

    zero = jnp.zeros((), start.dtype)
    end = jax.lax.while_loop(
        lambda now: ~arrived(now) & (now.evaluations < MAX_EVALUATIONS),
        step,
        _Search(
            refuge, zero + jnp.inf, refuge - start, zero, zero + 1, newton.init(start), jnp.array(0)
        ),
    )
    # A long step that gains nothing lies along a flat ridge, and is better not taken.
    last = arrived(end) & (jnp.abs(end.direction).max() < 0.1)
    x = end.x - last * end.direction
    loglik = (precision * x**2).sum() / 2 - end.value + last * end.gain
    drift = end.direction[: blocks.design.shape[-1]]
    return Regression(x, loglik, arrived(end), drift, end.evaluations)


def _derivatives(family: Family, blocks: Blocks, x: Array) -> tuple[Array, Array, Array]:
    """The log-likelihood with its gradient and Hessian, from each row's own derivatives.

    Under `vmap`, every sum over rows is one matrix product that all the masks share.
    """
    width = blocks.design.shape[-1]
    coefficients, extra = x[:width], x[width:]

    def add(block: Array, totals: tuple) -> tuple:
        design, y, weights = blocks.design[block], blocks.y[block], blocks.weights[block]
        local = family.local(y[0], extra)
        point = (contract("p,rp->r", coefficients, design), *local)

        def by(*axes: int) -> Array:
            function = lambda *point: family.kernel(y, *point)  # noqa: E731
            for axis in axes:
                function = _partial(function, axis)
            return function(*point)

        weighted, others = design * weights[:, None], range(1, len(point))
        pairs = (weighted[:, :, None] * design[:, None]).reshape(len(y), -1)
        gradient = contract("r,rp->p", by(0), weighted)
        hessian = contract("r,rp->p", by(0, 0), pairs).reshape(width, width)
        if len(extra):
            pick = jax.jacfwd(family.local, 1)(y[0], extra)
            first = jnp.stack([(by(i) * weights).sum() for i in others])
            mixed = jnp.stack([contract("r,rp->p", by(0, i), weighted) for i in others], 1)
            upper = {(i, j): (by(i, j) * weights).sum() for i in others for j in others if i <= j}
            second = jnp.array([[upper[min(i, j), max(i, j)] for j in others] for i in others])
            mixed = contract("pl,le->pe", mixed, pick)
            gradient = jnp.concatenate([gradient, contract("l,le->e", first, pick)])
            second = contract("lm,le,mf->ef", second, pick, pick)
            hessian = jnp.block([[hessian, mixed], [mixed.T, second]])
        return optax.tree.add(totals, ((by() * weights).sum(), gradient, hessian))

    zeros = (jnp.zeros((), x.dtype), jnp.zeros_like(x), jnp.zeros((len(x), len(x)), x.dtype))
    return jax.lax.fori_loop(0, blocks.used, add, zeros)


def _partial(function: Callable, axis: int) -> Callable:
    """The derivative by one argument, row by row."""

    def derivative(*point: Array) -> Array:
        def along(x: Array) -> Array:
            return function(*point[:axis], x, *point[axis + 1 :])

        return jax.jvp(along, (point[axis],), (jnp.ones_like(point[axis]),))[1]

    return derivative
