"""Entropy of items, and of pairs of them (Ramsay et al., equations 8 to 10), in nats."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxirt.core.derivatives import surprisals
from jaxirt.core.items import Items


class PairEntropies(NamedTuple):
    """Entropies of item pairs, over the `size` people who answered both; NaN if nobody did."""

    joint: Float[Array, "groups items items"]
    mutual: Float[Array, "groups items items"]
    size: Float[Array, "groups items items"]


def entropy(items: Items, theta: Float[Array, " nodes"]) -> Float[Array, "items nodes"]:
    """Each item's expected surprisal along a single trait."""
    (surprisal,) = surprisals(items, theta)
    return (jnp.exp(-surprisal) * surprisal).sum(1)


def pair_entropies(counts: Float[Array, "groups items options items options"]) -> PairEntropies:
    """Entropies of observed two-way tables. Each pair uses its own margins, so mutual >= 0."""
    size = counts.sum((2, 4))
    p = counts / size[:, :, None, :, None]

    def terms(p: Array) -> Array:
        return -p * jnp.log(jnp.where(p > 0, p, 1))

    joint, margin = terms(p).sum((2, 4)), terms(p.sum(4)).sum(2)
    return PairEntropies(joint, jnp.maximum(margin + margin.mT - joint, 0), size)
