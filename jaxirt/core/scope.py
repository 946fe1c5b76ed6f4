"""Scope: the length of a surprisal curve (Ramsay et al., equations 6 and 7)."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxirt.core.derivatives import surprisals
from jaxirt.core.items import Items


def item_arc_lengths(
    items: Items, mesh: Float[Array, " nodes"], counted: Bool[Array, "items options"] | None = None
) -> Float[Array, "items nodes"]:
    """Each item's arc length in nats, from the first node to every other, by the trapezoid rule.

    Its curve has a coordinate for each option, or for each that is `counted`.
    """
    return _arc(_squared_speeds(items, mesh, counted), mesh)


def arc_length(
    items: Items, mesh: Float[Array, " nodes"], counted: Bool[Array, "items options"] | None = None
) -> Float[Array, " nodes"]:
    """The same for the whole scale's curve, which has the coordinates of all the items."""
    return _arc(_squared_speeds(items, mesh, counted).sum(0, keepdims=True), mesh)[0]


def _squared_speeds(items: Items, mesh: Array, counted: Array | None) -> Array:
    where = None if counted is None else counted[..., None]
    return (surprisals(items, mesh, 1)[1] ** 2).sum(1, where=where)


def _arc(squared_speed: Array, mesh: Array) -> Array:
    # The square root has no gradient at zero, so a curve at rest must not reach it.
    moving = squared_speed > 0
    speed = moving * jnp.sqrt(jnp.where(moving, squared_speed, 1))
    pieces = (speed[:, 1:] + speed[:, :-1]) * jnp.abs(jnp.diff(mesh))[None] / 2
    return jnp.cumulative_sum(pieces, axis=1, include_initial=True)
