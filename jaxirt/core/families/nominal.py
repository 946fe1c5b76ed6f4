"""Bock's nominal response model."""

from typing import Self

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxirt.core.items import Items, Quantity, log_softmax
from jaxirt.core.linear import contract
from jaxirt.core.start import Start


class Nominal(Items):
    """`P(k)` is proportional to `exp(slope[k - 1] . theta + intercept[k - 1])`, and `P(0)` to 1."""

    slope: Float[Array, "items steps dims"]
    intercept: Float[Array, "items steps"]
    mask: Bool[Array, "items options"]

    @classmethod
    def initial(cls, start: Start) -> Self:
        ranked = start.shares * (start.ranks >= 0)
        mean = ((ranked * start.ranks).sum(1) / ranked.sum(1))[:, None]
        centred = jnp.where(start.ranks >= 0, start.ranks - mean, 0)
        spread = jnp.sqrt((ranked * centred**2).sum(1, keepdims=True))
        slope = (centred / jnp.maximum(1, 1.5 * spread))[..., None] * start.slope[:, None]
        # An option's share grows with the spread of its logit, which its intercept offsets.
        level = jnp.log(jnp.where(start.mask, start.shares, 1)) - (slope**2).sum(2) / 4
        return cls(slope[:, 1:] - slope[:, :1], level[:, 1:] - level[:, :1], start.mask)

    def log_probabilities(
        self, theta: Float[Array, "nodes dims"]
    ) -> Float[Array, "items options nodes"]:
        logits = contract("jkd,qd->jkq", self.slope, theta) + self.intercept[..., None]
        return log_softmax(jnp.pad(logits, ((0, 0), (1, 0), (0, 0))), self.mask)

    def used(self) -> Bool[Array, "items width"]:
        steps = self.mask[:, 1:]
        return jnp.concatenate([jnp.repeat(steps, self.slope.shape[2], axis=1), steps], axis=1)

    def report(self) -> list[Quantity]:
        steps, dims = self.mask[:, 1:], self.slope.shape[2]
        slopes = self.slope.reshape(len(steps), -1)
        table = [
            Quantity("slope", "options", slopes, jnp.repeat(steps, dims, axis=1)),
            Quantity("intercept", "options", self.intercept, steps),
        ]
        if dims == 1:
            rise, run = (jnp.diff(x, prepend=0) for x in (self.intercept, slopes))
            table.append(Quantity("difficulty", "steps", -rise / jnp.where(steps, run, 1), steps))
        return table
