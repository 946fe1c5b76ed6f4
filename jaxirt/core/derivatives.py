"""Derivatives of curves along a single trait, by forward-mode autodiff."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxirt.core.items import Items


def derivatives(
    curve: Callable[[Array], Array], x: Float[Array, " nodes"], order: int
) -> list[Array]:
    """The curve's values and first `order` derivatives; each node's must depend on it alone."""
    if order == 0:
        return [curve(x)]
    lower, higher = jax.jvp(lambda x: derivatives(curve, x, order - 1), (x,), (jnp.ones_like(x),))
    return [*lower, higher[-1]]


def surprisals(
    items: Items, theta: Float[Array, " nodes"], order: int = 0
) -> list[Float[Array, "items options nodes"]]:
    """Surprisal, `-ln P`, and its first `order` derivatives; zero for options that do not exist."""

    def curve(x: Array) -> Array:
        return jnp.where(items.mask[..., None], -items.log_probabilities(x[:, None]), 0)

    return derivatives(curve, theta, order)
