"""The distribution of sum scores, by Lord and Wingersky's recursion."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxirt.core.linear import contract


def sum_score_probabilities(p: Float[Array, "items points nodes"]) -> Float[Array, "totals nodes"]:
    """Each total's probability at each node, given those of each item's 0, 1, 2, ... points."""
    return jax.lax.scan(lambda so_far, item: (_add(so_far, item), None), _nothing(p), p)[0]


def rest_score_tables(
    p: Float[Array, "items points nodes"], weights: Float[Array, " nodes"]
) -> Float[Array, "items points totals"]:
    """The population's joint probability of an item's points and the total of the other items.

    The items before and after each one are summed once each, and joined by a matrix product.
    """

    def sweep(reverse: bool) -> Array:
        def step(so_far: Array, item: Array) -> tuple[Array, Array]:
            return _add(so_far, item), so_far

        return jax.lax.scan(step, _nothing(p), p, reverse=reverse)[1]

    def join(parts: tuple[Array, Array, Array]) -> Array:
        item, before, after = parts
        n = len(before)
        pairs = contract("kaq,bq->kab", (item * weights[None])[:, None] * before[None], after)
        # Padding each row and rereading with one column fewer puts equal sums a + b in one column.
        skewed = jnp.pad(pairs, ((0, 0), (0, 0), (0, n))).reshape(len(item), -1)[:, :-n]
        return skewed.reshape(len(item), n, -1).sum(1)[:, :n]

    return jax.lax.map(join, (p, sweep(False), sweep(True)))


def _nothing(p: Array) -> Array:
    return jnp.zeros((len(p) * (p.shape[1] - 1) + 1, p.shape[2]), p.dtype).at[0].set(1)


def _add(so_far: Array, item: Array) -> Array:
    padded, n = jnp.pad(so_far, ((len(item), 0), (0, 0))), len(so_far)
    return jnp.asarray(sum(item[k][None] * padded[len(item) - k :][:n] for k in range(len(item))))
