"""The observed information of a marginal fit, whose inverse is the estimates' covariance."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxirt.core.blocks import Blocks, diagonal_blocks
from jaxirt.core.forms.form import Lookup
from jaxirt.core.forms.listed import Listed
from jaxirt.core.likelihood import expected_counts, tabulate
from jaxirt.core.linear import contract
from jaxirt.core.marginal import Problem
from jaxirt.core.model import Model, by_group
from jaxirt.core.parameters import FIXED, fold, fold_blocks
from jaxirt.core.patterns import Chunk
from jaxirt.core.quadrature import Grid
from jaxirt.core.sampled import Sampled

# The series for the missing information ends before a term this much smaller than its first. Small
# data afford more terms, and need them: there, a matrix must be told from a singular one.
NEGLIGIBLE = {"large": 1e-4, "small": 1e-6}
MAX_DEGREE = 24


class Information(NamedTuple):
    """The objective's Hessian and, if asked for, the variance of its gradient."""

    hessian: Float[Array, "parameters parameters"]
    meat: Float[Array, "parameters parameters"] | None


def observed_information(
    problem: Problem,
    u: Float[Array, " parameters"],
    squared_weights: Float[Array, "*persons"] | None = None,
) -> Information:
    """By Louis's identity: the complete data's information, less the variance of their score.

    Forward-mode autodiff would take a pass over the data for every parameter. The rule must be a
    one-factor `Grid`, or `Sampled`. With the squares of sampling weights, `meat` is the middle of
    the sandwich: their sum times each person's outer product of scores.
    """
    if isinstance(problem.rule, Sampled):
        hessian, louis = _on_samples(problem, problem.rule, u)
    elif isinstance(problem.rule, Grid) and problem.rule.nodes.shape[1] == 1:
        hessian, louis = _on_grid(problem, problem.rule, u)
    else:
        raise ValueError("With several factors, the observed information needs a Sampled rule.")

    def add(chunk: Chunk, squares: Array) -> tuple[Array, Array | None]:
        information, scores = louis(chunk)
        return information, None if squared_weights is None else _gram(scores, squares)

    squares = problem.data.weights if squared_weights is None else squared_weights
    information, meat = problem.data.sum(add, squares.ravel())
    prior = problem.penalty_hessian(u)
    return Information(hessian + information + prior, None if meat is None else meat + prior)


def item_information(
    problem: Problem,
    u: Float[Array, " parameters"],
    squared_weights: Float[Array, "*persons"] | None = None,
) -> tuple[Blocks, Blocks | None]:
    """Each item's own block of `observed_information`, for sparse data on a one-factor `Grid`.

    Parameters that several items share are left out.
    """
    data, grid, index = problem.data, problem.rule, problem.parameters.items
    if not (isinstance(form := data.form, Listed) and isinstance(grid, Grid)):
        raise ValueError("The information by item needs sparse data and a Grid.")
    model, (_, n_items, width) = problem.parameters(u), index.shape
    tables = tabulate(model, data, grid)
    blocks, scores, counts = _complete(problem, grid, model, tables)
    scores = scores[..., :width]
    spread = contract("gjkqs,gjkqt->gjst", counts[..., None] * scores, scores)

    def add(chunk: Chunk, squares: Array) -> Array:
        item, option = (x[chunk.answers.column] for x in (form.item, form.option))
        posterior = chunk.answers.spread(grid.posterior(chunk.own(tables), chunk).T)
        mean = (posterior[..., None] * scores[chunk.group, item, option]).sum(1)
        weights = chunk.answers.spread(jnp.stack([chunk.weights, squares], axis=1))
        outer = contract("ew,es,et->ewst", weights, mean, mean)
        return (
            jnp.zeros((*index.shape[:2], *outer.shape[1:]), u.dtype)
            .at[chunk.group, item]
            .add(outer)
        )

    squares = data.weights if squared_weights is None else squared_weights
    outer = data.sum(add, squares.ravel())
    owner = jnp.broadcast_to(jnp.arange(n_items)[None, :, None], index.shape).ravel()
    low, high = (
        f(owner, index.ravel(), u.size) for f in (jax.ops.segment_min, jax.ops.segment_max)
    )
    index = jnp.where((low == high)[index], index, FIXED)
    hessian, meat = (
        diagonal_blocks(x, index, u.size).plus(problem.prior_curvature(u))
        for x in (outer[:, :, 0] - spread - blocks[..., :width, :width], outer[:, :, 1])
    )
    return hessian, None if squared_weights is None else meat


def _complete(
    problem: Problem, grid: Grid, model: Model, tables: Any
) -> tuple[Array, Array, Array]:
    """By group and item: the complete data's Hessian, the options' scores, and expected counts."""
    parameters, data = problem.parameters, problem.data

    def complete(group: Model, sums: Lookup) -> tuple[Array, Array, Array]:
        counts = data.by_option(sums, group.items.mask.shape[1])

        def gradients(change: Array) -> tuple[Array, Array]:
            scores = jax.jacfwd(lambda c: parameters.moved(group, c).table(grid.nodes))(change)
            return (counts[..., None] * scores).sum((1, 2)), scores

        origin = jnp.zeros(parameters.slots().shape[2], counts.dtype)
        return *jax.jacfwd(gradients, has_aux=True)(origin), counts

    return by_group(complete, model, expected_counts(tables, data, grid)[1])


def _on_grid(problem: Problem, grid: Grid, u: Array) -> tuple[Array, Callable]:
    """The complete information, and a function for a chunk's correction and scores.

    The variance is summed over each person's own orthonormal polynomials of the trait, of which a
    few degrees are enough.
    """
    parameters, data = problem.parameters, problem.data
    model, slots = parameters(u), parameters.slots()
    tables = tabulate(model, data, grid)
    negligible = jnp.where(data.size.sum() > 7000, NEGLIGIBLE["large"], NEGLIGIBLE["small"])
    blocks, scores, _ = _complete(problem, grid, model, tables)
    # With the nodes last, the persons come last in the product too, and XLA need not turn it round.
    scores = jnp.einsum("gjkqs->gkjsq", scores)
    # Rounding to single precision loses far less than ending the series does on large data.
    scores = scores.astype(jnp.float32) if data.weights.size > 100_000 else scores

    def louis(chunk: Chunk) -> tuple[Array, Array]:
        posterior = grid.posterior(chunk.own(tables), chunk)
        by_option, own_slots = chunk.own((scores, slots))

        def component(polynomial: Array) -> Array:
            heights = (posterior * polynomial).astype(scores.dtype)
            every = contract("kjsq,qn->kjsn", by_option, heights)
            chosen = sum((chunk.answers[:, None] == k) * x for k, x in enumerate(every))
            return fold(jnp.asarray(chosen), own_slots, u.size)

        missing = _polynomial_series(
            component, grid.nodes, posterior, chunk.weights, u.size, negligible
        )
        return -missing, component(jnp.ones_like(posterior))

    return -fold_blocks(blocks, slots, u.size), louis


def _on_samples(problem: Problem, rule: Sampled, u: Array) -> tuple[Array, Callable]:
    """Like `_on_grid`. The points stay fixed, so items and population have no cross terms."""
    parameters = problem.parameters
    model, width = parameters(u), parameters.items.shape[2]

    def louis(chunk: Chunk) -> tuple[Array, Array]:
        group, own, shared = chunk.own((model, parameters.items, parameters.latent))
        theta, posterior = rule.points(chunk)[0], rule.posterior(group, chunk)
        weights = posterior * chunk.weights[:, None]

        def chosen(change: Array) -> Array:
            items = group.items.with_coefficients(group.items.coefficients() + change)
            return items.log_chosen(theta, chunk.answers)

        def along(direction: Array) -> tuple[Array, Array]:
            def gradient(change: Array) -> tuple[Array, Array]:
                values, pull = jax.vjp(chosen, change)
                return pull(jnp.broadcast_to(weights, values.shape))[0], values

            origin = jnp.zeros(own.shape, u.dtype)
            return jax.jvp(gradient, (origin,), (origin + direction[None],))[1]

        def density(change: Array) -> Array:
            return parameters.moved(group, jnp.pad(change, (width, 0))).log_density(theta)

        blocks, by_item = jax.vmap(along, out_axes=1)(jnp.eye(width, dtype=u.dtype))
        complete, scores = fold_blocks(blocks, own, u.size), fold(by_item, own, u.size)
        if shared.size:
            origin = jnp.zeros(shared.shape, u.dtype)
            block = jax.hessian(lambda change: (weights * density(change)).sum())(origin)
            complete += fold_blocks(block, shared, u.size)
            scores += fold(jnp.moveaxis(jax.jacfwd(density)(origin), 2, 0), shared, u.size)
        mean = (scores * posterior[None]).sum(2)
        spread = _gram((scores - mean[..., None]).reshape(u.size, -1), weights.ravel())
        return -complete - spread, mean

    return jnp.zeros((u.size, u.size), u.dtype), louis


def _gram(columns: Array, weights: Array) -> Array:
    return contract("pn,tn->pt", columns * weights[None].astype(columns.dtype), columns).astype(
        weights.dtype
    )


def _polynomial_series(
    component: Callable[[Array], Array],
    z: Array,
    posterior: Array,
    weights: Array,
    size: int,
    negligible: Array,
) -> Array:
    """Sum `c c'` over persons and degrees, raising the degree by Stieltjes's recurrence."""

    def add(state: tuple) -> tuple:
        degree, before, current, norm, total, first, previous, _ = state
        centre = (posterior * z * current**2).sum(0, keepdims=True)
        following = (z - centre) * current - norm * before
        norm = jnp.sqrt((posterior * following**2).sum(0, keepdims=True))
        following /= jnp.maximum(norm, 1e-6)
        term = _gram(component(following), weights)
        latest = jnp.trace(term)
        return (
            degree + 1,
            current,
            following,
            norm,
            total + term,
            jnp.maximum(first, latest),
            latest,
            latest * jnp.minimum(1, latest / previous),
        )

    def unfinished(state: tuple) -> Array:
        degree, *_, first, _, expected = state
        return (degree < 2) | ((expected > negligible * first) & (degree < MAX_DEGREE))

    ones, zero = jnp.ones_like(posterior), jnp.zeros((), posterior.dtype)
    state = 0, 0 * ones, ones, 0 * ones[:1], jnp.zeros((size, size), zero.dtype), zero, zero, zero
    return jax.lax.while_loop(unfinished, add, state)[4]
