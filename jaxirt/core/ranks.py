"""Percent ranks."""

import jax.numpy as jnp
from jaxtyping import Array, Float


def percent_ranks(
    scores: Float[Array, " persons"], weights: Float[Array, " persons"]
) -> Float[Array, " persons"]:
    """The percentage of the weight that lies below each score, counting half of its ties."""
    order = jnp.argsort(scores)
    below = jnp.cumulative_sum(weights[order], include_initial=True)
    low, high = (jnp.searchsorted(scores[order], scores, side) for side in ("left", "right"))
    return 50 * (below[low] + below[high]) / below[-1]
