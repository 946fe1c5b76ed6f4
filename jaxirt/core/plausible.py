"""Plausible values: draws from each person's posterior."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxirt.core.likelihood import tabulate
from jaxirt.core.model import Model
from jaxirt.core.patterns import Chunk, Patterns
from jaxirt.core.quadrature import Grid
from jaxirt.core.sampled import Sampled


def plausible_values(
    model: Model, data: Patterns, rule: Grid | Sampled, *, key: PRNGKeyArray
) -> Float[Array, "persons dims"]:
    """One draw each: a node by its posterior weight and, on a grid, a place around it."""
    model = model.grouped()
    tables = tabulate(model, data, rule)

    def draw(chunk: Chunk) -> Array:
        group, n = chunk.own(model), len(chunk.weights)
        uniform = jax.random.uniform(
            jax.random.fold_in(key, chunk.number), (2, n), group.mean.dtype
        )
        if isinstance(rule, Sampled):
            node = _choose(rule.posterior(group, chunk).T, uniform[0])
            return rule.points(chunk)[0][jnp.arange(n), node]
        node = _choose(rule.posterior(chunk.own(tables), chunk), uniform[0])
        z = jnp.interp(node + uniform[1] - 0.5, jnp.arange(len(rule.nodes)), rule.nodes[:, 0])
        return group.trait(z[:, None])

    return data.map(draw)


def _choose(weights: Float[Array, "nodes persons"], uniform: Array) -> Array:
    # On a CPU, a scan's running sum is several times faster than `cumsum`.
    _, below = jax.lax.scan(lambda x, row: (x + row, x + row), weights[0] * 0, weights[:-1])
    return jax.vmap(jnp.searchsorted, (1, 0))(below, uniform)
