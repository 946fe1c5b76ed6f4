"""The low-order margins behind the M2 and C2 statistics (Maydeu-Olivares and Joe; Cai and Monroe).

They are the share of each item's options after the first, then the mean product of each pair's
scores, in the order of `triu_indices`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxirt.core.linear import contract
from jaxirt.core.model import Model
from jaxirt.core.parameters import ParameterMap, fold
from jaxirt.core.quadrature import Grid


class Margins(NamedTuple):
    """The margins' expectation, and the covariance of one person's contribution to them."""

    mean: Float[Array, " margins"]
    covariance: Float[Array, "margins margins"]


def margins(model: Model, scores: Float[Array, "items options"], grid: Grid) -> Margins:
    """The covariance is that of the conditional means, plus the mean conditional covariance.

    Given the trait, two margins covary only through an item that they share.
    """
    w, p = jnp.exp(grid.log_weights), model.items.probabilities(model.trait(grid.nodes))
    n_items, n_options, n_nodes = p.shape
    m = contract("jk,jkq->jq", scores, p)
    gap = scores[..., None] - m[:, None]
    v = (p * gap**2).sum(1)
    i, j = np.triu_indices(n_items, 1)
    shares = p[:, 1:].reshape(-1, n_nodes)
    given = jnp.concatenate([shares, m[i] * m[j]])
    mean = contract("sq,q->s", given, w)
    between = contract("sq,tq->st", (given - mean[:, None]) * w[None], given - mean[:, None])

    item = np.arange(n_items).repeat(n_options - 1)
    products = (item[:, None] == item[None]) * contract("sq,tq->st", shares * w[None], shares)
    single = jnp.diag(mean[: len(item)]) - products
    # Each pair's margin depends on its first item through its second, and the other way round.
    sides = (i, j), (j, i)
    pull = contract("sq,lq->sl", (p * gap)[:, 1:].reshape(-1, n_nodes) * w[None], m)
    cross = sum((item[:, None] == own[None]) * pull[:, other] for own, other in sides)
    through = contract("jlq,tq->jlt", (v * w[None])[:, None] * m[None], m)
    double = jnp.diag(contract("sq,q->s", v[i] * v[j], w)) + sum(
        (own[:, None] == same[None]) * through[own, other][:, another]
        for own, other in sides
        for same, another in sides
    )
    cross = jnp.asarray(cross)
    return Margins(mean, between + jnp.block([[single, cross], [cross.T, double]]))


def margin_slopes(
    parameters: ParameterMap,
    u: Float[Array, " parameters"],
    group: Int[Array, ""] | int,
    scores: Float[Array, "items options"],
    grid: Grid,
) -> Float[Array, "margins parameters"]:
    """The derivatives of one group's expected margins."""
    model, slots = parameters(u).group(group), parameters.slots()[group]

    def probabilities(change: Array) -> tuple[Array, Array]:
        moved = parameters.moved(model, change)
        p = moved.items.probabilities(moved.trait(grid.nodes))
        return p, p

    dp, p = jax.jacfwd(probabilities, has_aux=True)(jnp.zeros(slots.shape[1], u.dtype))
    dp *= jnp.exp(grid.log_weights)[None, None, :, None]
    dm, m = contract("jk,jkqs->jqs", scores, dp), contract("jk,jkq->jq", scores, p)
    by_item = jax.vmap(lambda values, own: fold(values.T, own, u.size).T)
    single = by_item(dp[:, 1:].sum(2), slots).reshape(-1, u.size)
    pairs = by_item(contract("jqs,lq->jls", dm, m), slots)
    i, j = np.triu_indices(len(slots), 1)
    return jnp.concatenate([single, pairs[i, j] + pairs[j, i]])
