"""Samejima's graded response model; on binary items, the two-parameter model."""

from typing import Self

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxirt.core.families import links
from jaxirt.core.items import ABSENT, Items, Quantity, linear_report
from jaxirt.core.linear import contract, predictor
from jaxirt.core.start import Start


class Graded(Items):
    """`P(X >= k) = F(slope . theta + intercept[k - 1])`, with falling intercepts.

    F is the logistic function, with no factor of 1.7, or the normal distribution function.

    >>> item = Graded(jnp.ones((1, 1)), jnp.array([[1.0, -1.0]]), jnp.ones((1, 3), bool))
    >>> [round(float(p), 3) for p in item.probabilities(jnp.zeros((1, 1))).ravel()]
    [0.269, 0.462, 0.269]
    """

    slope: Float[Array, "items dims"]
    intercept: Float[Array, "items steps"]
    mask: Bool[Array, "items options"]
    link: links.Link = eqx.field(static=True, default="logit")

    @classmethod
    def initial(cls, start: Start, link: links.Link = "logit") -> Self:
        scale = links.scale(link)
        return cls(scale * start.slope, scale * start.intercept, start.mask, link)

    def log_probabilities(
        self, theta: Float[Array, "nodes dims"]
    ) -> Float[Array, "items options nodes"]:
        eta = predictor(self.slope, theta)[:, None]
        return links.log_between(self.link, eta, *(x[..., None] for x in self._bounds()))

    def cumulative(self, theta: Float[Array, "nodes dims"]) -> Float[Array, "items steps nodes"]:
        eta = predictor(self.slope, theta)[:, None]
        return links.cdf(self.link, -eta - self._bounds()[1][:, :-1, None])

    def log_chosen(
        self, theta: Float[Array, "persons nodes dims"], answers: Int[Array, "items persons"]
    ) -> Float[Array, "items persons nodes"]:
        eta = contract("jd,nqd->jnq", self.slope, theta)
        chosen = jnp.maximum(answers, 0)
        bounds = (jnp.take_along_axis(x, chosen, axis=1)[..., None] for x in self._bounds())
        return (answers >= 0)[..., None] * links.log_between(self.link, eta, *bounds)

    def used(self) -> Bool[Array, "items width"]:
        return jnp.concatenate([jnp.ones(self.slope.shape, bool), self.mask[:, 1:]], axis=1)

    def report(self) -> list[Quantity]:
        return linear_report(self.slope, self.intercept, self.intercept, self.mask[:, 1:])

    def _bounds(self) -> tuple[Array, Array]:
        """The intercepts above and below each option; one that does not exist spans everything."""
        edge, steps = jnp.full_like(self.intercept[:, :1], -ABSENT), self.mask[:, 1:]
        upper = jnp.concatenate([edge, jnp.where(steps, self.intercept, -ABSENT)], axis=1)
        lower = jnp.concatenate([jnp.where(steps, self.intercept, ABSENT), -edge], axis=1)
        return upper, lower
