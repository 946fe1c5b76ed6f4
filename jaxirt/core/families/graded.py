"""Samejima's graded response model; on binary items, the two-parameter model."""

from typing import Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxirt.core.items import ABSENT, Items, Quantity
from jaxirt.core.linear import contract
from jaxirt.core.start import Start


class Graded(Items):
    """`P(X >= k) = sigmoid(slope . theta + intercept[k - 1])`, with falling intercepts.

    >>> item = Graded(jnp.ones((1, 1)), jnp.array([[1.0, -1.0]]), jnp.ones((1, 3), bool))
    >>> [round(float(p), 3) for p in item.probabilities(jnp.zeros((1, 1))).ravel()]
    [0.269, 0.462, 0.269]
    """

    slope: Float[Array, "items dims"]
    intercept: Float[Array, "items steps"]
    mask: Bool[Array, "items options"]

    @classmethod
    def initial(cls, start: Start) -> Self:
        return cls(start.slope, start.intercept, start.mask)

    def log_probabilities(
        self, theta: Float[Array, "nodes dims"]
    ) -> Float[Array, "items options nodes"]:
        steps = self.mask[:, 1:]
        z = contract("jd,qd->jq", self.slope, theta)[:, None] + self.intercept[..., None]
        # sigmoid(a) - sigmoid(b) = sigmoid(a) sigmoid(-b) (1 - exp(b - a)). The difference itself
        # rounds to zero in the tails, and the product does not.
        above = jnp.where(steps[..., None], jax.nn.log_sigmoid(z), ABSENT)
        below = jnp.where(steps[..., None], jax.nn.log_sigmoid(-z), 0)
        gap = jnp.where(steps[:, 1:], jnp.diff(self.intercept), ABSENT)
        return (
            jnp.pad(above, ((0, 0), (1, 0), (0, 0)))
            + jnp.pad(below, ((0, 0), (0, 1), (0, 0)))
            + jnp.pad(jnp.log(-jnp.expm1(gap)), ((0, 0), (1, 1)))[..., None]
        )

    def used(self) -> Bool[Array, "items width"]:
        return jnp.concatenate([jnp.ones(self.slope.shape, bool), self.mask[:, 1:]], axis=1)

    def report(self) -> list[Quantity]:
        steps = self.mask[:, 1:]
        table = [
            Quantity("slope", "dims", self.slope, jnp.ones(self.slope.shape, bool)),
            Quantity("intercept", "steps", self.intercept, steps),
        ]
        if self.slope.shape[1] == 1:
            table.append(Quantity("difficulty", "steps", -self.intercept / self.slope, steps))
        return table
