"""The distribution of sum scores, by Lord and Wingersky's recursion."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxirt.core.linear import contract


def sum_score_probabilities(p: Float[Array, "items points nodes"]) -> Float[Array, "totals nodes"]:
    """Each total's probability at each node, given those of each item's 0, 1, 2, ... points."""
    return _add(_nothing(p), p)


def rest_score_tables(
    p: Float[Array, "items points nodes"], weights: Float[Array, " nodes"]
) -> Float[Array, "items points totals"]:
    """The population's joint probability of an item's points and the total of the other items.

    The items are cut into blocks, and those outside a block are summed once for all within it.
    """
    size, nothing = math.isqrt(len(p)), _nothing(p)
    worthless = nothing[: p.shape[1]]
    spare = jnp.broadcast_to(worthless, (-len(p) % size, *worthless.shape))
    blocks = jnp.concatenate([p, spare]).reshape(-1, size, *worthless.shape)

    def without_each(start: Array, parts: Array) -> Array:
        def without(part: Array) -> Array:
            others = parts.at[part].set(jnp.broadcast_to(worthless, parts.shape[1:]))
            return _add(start, others.reshape(-1, *worthless.shape))

        return jax.vmap(without)(jnp.arange(len(parts)))

    def tables(pair: tuple[Array, Array]) -> Array:
        outside, block = pair
        return contract("jkq,jtq->jkt", block * weights[None, None], without_each(outside, block))

    return jnp.concatenate(jax.lax.map(tables, (without_each(nothing, blocks), blocks)))[: len(p)]


def _nothing(p: Array) -> Array:
    return jnp.zeros((len(p) * (p.shape[1] - 1) + 1, p.shape[2]), p.dtype).at[0].set(1)


def _add(totals: Array, p: Array) -> Array:
    """The distribution of the totals after further items."""
    margin, n = p.shape[1], len(totals)

    # Zeros stay in front of the totals throughout: padding at each step takes twice as long.
    def step(so_far: Array, item: Array) -> tuple[Array, None]:
        terms = (item[k][None] * so_far[margin - k :][:n] for k in range(margin))
        return jnp.concatenate([so_far[:margin], sum(terms)]), None

    return jax.lax.scan(step, jnp.pad(totals, ((margin, 0), (0, 0))), p)[0][margin:]
