"""Uncertainty of fitted curves."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxirt.core.linear import contract
from jaxirt.core.model import Model, by_group
from jaxirt.core.parameters import FIXED, ParameterMap


def surprisal_errors(
    parameters: ParameterMap,
    u: Float[Array, " parameters"],
    covariance: Float[Array, "parameters parameters"],
    z: Float[Array, "nodes dims"],
) -> Float[Array, "groups items options nodes"]:
    """Standard errors of surprisal, in nats, at standard normal points, by the delta method."""

    def group(model: Model, slots: Array) -> Array:
        origin = jnp.zeros(slots.shape[1], u.dtype)
        slopes = jax.jacfwd(lambda change: parameters.moved(model, change).table(z))(origin)
        slopes *= (slots != FIXED)[:, None, None]
        blocks = covariance[slots[..., None], slots[:, None]]
        return jnp.sqrt((contract("jkqs,jst->jkqt", slopes, blocks) * slopes).sum(3))

    return by_group(group, parameters(u), parameters.slots())
