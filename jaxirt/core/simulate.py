"""Random answers."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxirt.core.items import Items


def sample(
    items: Items, theta: Float[Array, "persons dims"], *, key: PRNGKeyArray
) -> Int[Array, "persons items"]:
    """Draw each person's option on every item."""
    below = jnp.cumsum(items.probabilities(theta), axis=1)[:, :-1]
    draws = jax.random.uniform(key, (len(below), 1, len(theta)), below.dtype)
    return ((draws >= below) & items.mask[:, 1:, None]).sum(1, dtype=jnp.int8).T
