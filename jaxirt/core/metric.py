"""An approximation to the marginal information that needs no pass over the data."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxirt.core.linear import contract
from jaxirt.core.model import Model, by_group
from jaxirt.core.parameters import ParameterMap, fold
from jaxirt.core.patterns import Patterns
from jaxirt.core.quadrature import Grid


class Parts(NamedTuple):
    """The complete information by item, and the correction `left right'`."""

    blocks: Float[Array, "groups items slots slots"]
    left: Float[Array, "parameters rank"]
    right: Float[Array, "parameters rank"]


def approximate_information(
    u: Float[Array, " parameters"], parameters: ParameterMap, data: Patterns, grid: Grid
) -> Parts:
    """The information about `u` that is left once each person's trait is estimated as well.

    At a trait z, let A be the Fisher information about the parameters, I that about z, and m the
    cross term. The result is the population mean of `A - m (I + 1)^-1 m'`. The first part alone is
    the metric of EM, which crawls along the directions that shift or stretch the trait; the second
    takes those out. Last comes the information in the trait's spread, which profiling misses.
    """
    weights = jnp.exp(grid.log_weights)
    slots = parameters.slots()
    n_slots, dims = slots.shape[2], grid.nodes.shape[1]

    def group(model: Model, index: Array, size: Array, answered: Array) -> tuple[Array, ...]:
        def table(change: Array) -> tuple[Array, Array]:
            values = parameters.moved(model, change[:n_slots]).table(
                grid.nodes + change[None, n_slots:]
            )
            return values, values

        scores, values = jax.jacfwd(table, has_aux=True)(jnp.zeros(n_slots + dims, u.dtype))
        share = model.items.mask * (answered / size)[:, None]
        scores *= jnp.sqrt(share[..., None] * jnp.exp(values))[..., None]
        by_slot, by_trait = scores[..., :n_slots], scores[..., n_slots:]
        blocks = contract("jkqs,jkqt->jst", by_slot * weights[None, None, :, None], by_slot)
        cross = fold(
            (by_slot[..., None] * by_trait[..., None, :]).sum(1).swapaxes(1, 2), index, u.size
        )
        precision = contract("jkqd,jkqe->qde", by_trait, by_trait) + jnp.eye(dims)[None]
        variance = 1 / precision if dims == 1 else jnp.linalg.inv(precision)
        drift = contract("pqd,qde->pqe", cross, variance) * weights[None, :, None]
        stretch = contract("pqd,qe->pde", drift, grid.nodes)
        # The two corrections share one product.
        left = jnp.concatenate([x.reshape(u.size, -1) for x in (-drift, stretch)], axis=1)
        right = jnp.concatenate([x.reshape(u.size, -1) for x in (cross, stretch.mT)], axis=1)
        return size * blocks, size * left, right

    blocks, left, right = by_group(group, parameters(u), slots, data.size, data.answered)
    return Parts(blocks, *(x.swapaxes(0, 1).reshape(u.size, -1) for x in (left, right)))
