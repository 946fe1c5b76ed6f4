"""The map from a vector of free parameters to a model."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxirt.core.arrays import AnyArray
from jaxirt.core.model import Model, by_group

FIXED = -1


class ParameterMap(eqx.Module):
    """Says which entry of the parameter vector each coefficient of a model takes.

    Constraints are data, so they never cause a compilation: equal indices tie coefficients, and
    index -1 keeps the template's value. Entries that no index names are padding. `latent` covers
    the means, then the lower triangle of the covariance by rows; it has no columns when the trait's
    distribution is fixed.
    """

    template: Model
    items: Int[AnyArray, "groups items width"]
    latent: Int[AnyArray, "groups moments"]

    def __call__(self, u: Float[Array, " parameters"]) -> Model:
        """The model, with a group axis, at these parameters."""

        def fill(template: Model, items: Array, latent: Array) -> Model:
            values = jax.tree.map(
                lambda index, value: jnp.where(index == FIXED, value, u[index]),
                (items, latent),
                _coefficients(template, len(latent)),
            )
            return _with_coefficients(template, *values)

        return by_group(fill, self.template, self.items, self.latent)

    def slots(self) -> Int[Array, "groups items slots"]:
        """The parameters that each item depends on: its own, then its group's latent ones."""
        shared = jnp.repeat(self.latent[:, None], self.items.shape[1], axis=1)
        return jnp.concatenate([self.items, shared], axis=2)

    def moved(self, model: Model, change: Float[Array, " slots"]) -> Model:
        """One group's model after adding the same `change` to every item's slots.

        Items do not interact, so a table's Jacobian by `change` holds each item's derivatives by
        its own slots, at the cost of one item's worth of forward passes.
        """
        items, latent = _coefficients(model, self.latent.shape[1])
        own, shared = jnp.split(change, [items.shape[1]])
        return _with_coefficients(model, items + own[None], latent + shared)


def fold(
    values: Float[Array, "..."], index: Int[Array, "..."], size: int
) -> Float[Array, "parameters ..."]:
    """Add up values, whose first axes are those of `index`, by parameter; fixed ones drop out."""
    return jax.ops.segment_sum(values.reshape(-1, *values.shape[index.ndim :]), index.ravel(), size)


def fold_blocks(
    blocks: Float[Array, "*batch slots slots"], index: Int[Array, "*batch slots"], size: int
) -> Float[Array, "parameters parameters"]:
    """`fold` for both axes of square blocks."""
    index = jnp.where(index == FIXED, size, index)
    total = jnp.zeros((size, size), blocks.dtype)
    return total.at[index[..., None], index[..., None, :]].add(blocks, mode="drop")


def _coefficients(model: Model, n_moments: int) -> tuple[Array, Array]:
    moments = jnp.concatenate([model.mean, model.covariance[np.tril_indices(len(model.mean))]])
    return model.items.coefficients(), moments[:n_moments]


def _with_coefficients(model: Model, items: Array, latent: Array) -> Model:
    mean, covariance = model.mean, model.covariance
    if latent.size:
        mean, triangle = jnp.split(latent, [len(mean)])
        row, column = np.indices(covariance.shape)
        high, low = np.maximum(row, column), np.minimum(row, column)
        covariance = triangle[high * (high + 1) // 2 + low]
    return Model(model.items.with_coefficients(items), mean, covariance)
