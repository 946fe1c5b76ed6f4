"""The observed information of a marginal fit, whose inverse is the estimates' covariance."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxirt.core.likelihood import expected_counts, tabulate
from jaxirt.core.linear import contract
from jaxirt.core.marginal import Problem
from jaxirt.core.model import Model
from jaxirt.core.parameters import fold, fold_blocks
from jaxirt.core.patterns import Chunk, Lookup

# The series for the missing information ends at a term this much smaller than its first.
NEGLIGIBLE = 1e-4
MAX_DEGREE = 24


def observed_information(
    problem: Problem, u: Float[Array, " parameters"]
) -> Float[Array, "parameters parameters"]:
    """The Hessian of the problem's objective, by Louis's identity.

    It is the information of the complete data less the posterior covariance of their score. That
    covariance is summed over each person's own orthonormal polynomials of the trait: a few degrees
    are enough, where forward-mode autodiff would take a pass over the data for every parameter.
    """
    parameters, data, grid = problem.parameters, problem.data, problem.rule
    model, slots = parameters(u), parameters.slots()
    tables = tabulate(model, data, grid)
    origin = jnp.zeros(slots.shape[2], u.dtype)

    def complete(group: Model, sums: Lookup) -> tuple[Array, Array]:
        counts = data.by_option(sums, group.items.mask.shape[1])

        def gradients(change: Array) -> tuple[Array, Array]:
            scores = jax.jacfwd(lambda c: parameters.table(group, grid.nodes, c))(change)
            return (counts[..., None] * scores).sum((1, 2)), scores

        return jax.jacfwd(gradients, has_aux=True)(origin)

    blocks, scores = jax.vmap(complete)(model, expected_counts(tables, data, grid)[1])

    def missing(chunk: Chunk) -> Array:
        posterior = grid.posterior(chunk.own(tables), chunk)
        by_option, own_slots = chunk.own((scores, slots))

        def component(polynomial: Array) -> Array:
            every = contract("jkqs,qn->kjsn", by_option, posterior * polynomial)
            chosen = sum((chunk.answers[:, None] == k) * x for k, x in enumerate(every))
            return fold(jnp.asarray(chosen), own_slots, u.size)

        return _polynomial_series(component, grid.nodes, posterior, chunk.weights, u.size)

    matrix = -fold_blocks(blocks, slots, u.size) - data.sum(missing)
    return matrix if problem.penalty is None else matrix + jax.hessian(problem.penalty)(u)


def _polynomial_series(
    component: Callable[[Array], Array], z: Array, posterior: Array, weights: Array, size: int
) -> Array:
    """Sum `c c'` over persons and degrees, raising the degree by Stieltjes's recurrence."""

    def add(state: tuple) -> tuple:
        degree, before, current, norm, total, first, _ = state
        centre = (posterior * z * current**2).sum(0, keepdims=True)
        following = (z - centre) * current - norm * before
        norm = jnp.sqrt((posterior * following**2).sum(0, keepdims=True))
        following /= jnp.maximum(norm, 1e-6)
        c = component(following)
        term = contract("pn,tn->pt", c * weights[None], c)
        latest = jnp.trace(term)
        return (
            degree + 1,
            current,
            following,
            norm,
            total + term,
            jnp.maximum(first, latest),
            latest,
        )

    def unfinished(state: tuple) -> Array:
        degree, *_, first, latest = state
        return (degree < 2) | ((latest > NEGLIGIBLE * first) & (degree < MAX_DEGREE))

    ones, zero = jnp.ones_like(posterior), jnp.zeros((), posterior.dtype)
    state = 0, 0 * ones, ones, 0 * ones[:1], jnp.zeros((size, size), zero.dtype), zero, zero
    return jax.lax.while_loop(unfinished, add, state)[4]
