"""Muraki's generalised partial credit model; with unit slopes, Masters's."""

from typing import Self

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxirt.core.families.nominal import Nominal
from jaxirt.core.items import Items, Quantity, linear_report
from jaxirt.core.start import Start


class PartialCredit(Items):
    """`P(k)` is proportional to `exp(k slope . theta + intercept[k - 1])`, and `P(0)` to 1."""

    slope: Float[Array, "items dims"]
    intercept: Float[Array, "items steps"]
    mask: Bool[Array, "items options"]

    @classmethod
    def initial(cls, start: Start) -> Self:
        nominal = Nominal.initial(start)
        return cls(nominal.slope[:, 0], nominal.intercept, start.mask)

    def log_probabilities(
        self, theta: Float[Array, "nodes dims"]
    ) -> Float[Array, "items options nodes"]:
        credit = jnp.arange(1, self.mask.shape[1])[None, :, None]
        nominal = Nominal(credit * self.slope[:, None], self.intercept, self.mask)
        return nominal.log_probabilities(theta)

    def used(self) -> Bool[Array, "items width"]:
        return jnp.concatenate([jnp.ones(self.slope.shape, bool), self.mask[:, 1:]], axis=1)

    def report(self) -> list[Quantity]:
        steps = jnp.diff(self.intercept, prepend=0)
        return linear_report(self.slope, self.intercept, steps, self.mask[:, 1:])
