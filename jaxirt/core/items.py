"""The contract between an item family and the rest of the library."""

import abc
import math
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

# The logit of an option that does not exist. It is finite because zero times infinity is NaN.
ABSENT = -1e4


class Quantity(eqx.Module):
    """A reported parameter: its values, and which of them exist.

    `axis` says what the columns stand for: `"dims"` (factors), `"steps"` (the boundaries between
    neighbouring options), `"options"` (every option but the first, by factor), `"basis"` (every
    option, by spline) or `""` (nothing).
    """

    name: str = eqx.field(static=True)
    axis: str = eqx.field(static=True)
    value: Float[Array, "items columns"]
    exists: Bool[Array, "items columns"]


class Items(eqx.Module):
    """A stack of items of one family.

    A family holds `mask`, true for the options that exist (an item's first so many), and its
    coefficients: every floating-point field, each with items on its first axis. Item j's
    probabilities may depend on row j of the coefficients alone, and a node's on that node alone.
    """

    mask: eqx.AbstractVar[Bool[Array, "items options"]]

    @abc.abstractmethod
    def log_probabilities(
        self, theta: Float[Array, "nodes dims"]
    ) -> Float[Array, "items options nodes"]:
        """Natural logs of the option probabilities; any finite value where `mask` is false."""

    def probabilities(
        self, theta: Float[Array, "nodes dims"]
    ) -> Float[Array, "items options nodes"]:
        """The option probabilities, zero where `mask` is false."""
        return jnp.where(self.mask[..., None], jnp.exp(self.log_probabilities(theta)), 0)

    def cumulative(self, theta: Float[Array, "nodes dims"]) -> Float[Array, "items steps nodes"]:
        """The probability of falling below each step. A family may override it, for speed."""
        return jnp.cumsum(self.probabilities(theta), axis=1)[:, :-1]

    def log_chosen(
        self, theta: Float[Array, "persons nodes dims"], answers: Int[Array, "items persons"]
    ) -> Float[Array, "items persons nodes"]:
        """The log-probability of each answer at the person's own points; 0 for a missing one.

        A family that can give this without its whole table may override it, for speed.
        """
        table = self.log_probabilities(theta.reshape(-1, theta.shape[2]))
        table = table.reshape(*self.mask.shape, *theta.shape[:2])
        chosen = answers[:, None] == jnp.arange(self.mask.shape[1])[None, :, None]
        return (chosen[..., None] * table).sum(1)

    def coefficients(self) -> Float[Array, "items width"]:
        """Every coefficient, a row per item, in the order of the fields."""
        fields = jax.tree.leaves(eqx.filter(self, eqx.is_inexact_array))
        return jnp.concatenate([field.reshape(len(field), -1) for field in fields], axis=1)

    def with_coefficients(self, matrix: Float[Array, "items width"]) -> Self:
        """The inverse of `coefficients`."""
        floats, rest = eqx.partition(self, eqx.is_inexact_array)
        fields, structure = jax.tree.flatten(floats)
        pieces = jax.lax.split(matrix, [math.prod(field.shape[1:]) for field in fields], axis=1)
        fields = [piece.reshape(field.shape) for piece, field in zip(pieces, fields, strict=True)]
        return eqx.combine(jax.tree.unflatten(structure, fields), rest)

    def used(self) -> Bool[Array, "items width"]:
        """False for the coefficients that only pad an item with fewer options."""
        return jnp.ones(self.coefficients().shape, bool)

    def report(self) -> list[Quantity]:
        """What a table of parameters shows: by default, each field under its own name."""
        fields = jax.tree.leaves_with_path(eqx.filter(self, eqx.is_inexact_array))
        values = [field.reshape(len(field), -1) for _, field in fields]
        used = jax.lax.split(self.used(), [value.shape[1] for value in values], axis=1)
        names = [jax.tree_util.keystr(path[-1:], simple=True) for path, _ in fields]
        return [Quantity(n, "", v, u) for n, v, u in zip(names, values, used, strict=True)]


def linear_report(
    slope: Float[Array, "items dims"],
    intercept: Float[Array, "items steps"],
    step_intercept: Float[Array, "items steps"],
    exists: Bool[Array, "items steps"],
) -> list[Quantity]:
    """Slopes, intercepts and, for one factor, the difficulties `-step_intercept / slope`."""
    table = [
        Quantity("slope", "dims", slope, jnp.ones(slope.shape, bool)),
        Quantity("intercept", "steps", intercept, exists),
    ]
    if slope.shape[1] == 1:
        table.append(Quantity("difficulty", "steps", -step_intercept / slope, exists))
    return table


def log_softmax(
    logits: Float[Array, "items options nodes"], mask: Bool[Array, "items options"]
) -> Float[Array, "items options nodes"]:
    """Normalise logits over the options that exist."""
    logits = jnp.where(mask[..., None], logits, -jnp.inf)
    return jnp.where(mask[..., None], jax.nn.log_softmax(logits, axis=1), ABSENT)
