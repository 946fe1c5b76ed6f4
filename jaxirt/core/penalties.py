"""Convex penalties on a parameter vector."""

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxirt.core.linear import contract
from jaxirt.core.parameters import FIXED


class Quadratic(eqx.Module):
    """Half of `c' matrix c`, summed over items, where c is an item's parameters, `u[index]`."""

    index: Int[Array, "items width"]
    matrix: Float[Array, "items width width"]

    def __call__(self, u: Float[Array, " parameters"]) -> Float[Array, ""]:
        c = jnp.where(self.index == FIXED, 0, u[self.index])
        return (c * contract("jvw,jw->jv", self.matrix, c)).sum() / 2
