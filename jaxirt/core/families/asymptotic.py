"""Binary items with a floor and a ceiling: the three- and four-parameter models."""

from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.scipy.special import logit
from jaxtyping import Array, Bool, Float

from jaxirt.core.families import links
from jaxirt.core.items import ABSENT, Items, Quantity, linear_report
from jaxirt.core.linear import predictor
from jaxirt.core.start import Start


class Asymptotic(Items):
    """`P(1) = guessing + (ceiling - guessing) F(slope . theta + intercept)`.

    The asymptotes are held as logits. Without a ceiling, it is 1.
    """

    slope: Float[Array, "items dims"]
    intercept: Float[Array, "items 1"]
    logit_guessing: Float[Array, "items 1"]
    logit_ceiling: Float[Array, "items 1"] | None
    mask: Bool[Array, "items options"]
    link: links.Link = eqx.field(static=True, default="logit")

    @classmethod
    def initial(cls, start: Start, link: links.Link = "logit", *, ceiling: bool = False) -> Self:
        right = start.shares[:, 1:2]
        low = jnp.minimum(0.18, right / 2)
        high = jnp.maximum(0.93, (1 + right) / 2) if ceiling else jnp.ones_like(right)
        slope = start.slope * jnp.minimum(right / (right - low) / high, 1.6)
        spread = jnp.sqrt(1 + (slope**2).sum(1, keepdims=True) / links.LOGIT_SCALE**2)
        intercept = spread * logit((right - low) / (high - low))
        scale, top = links.scale(link), logit(high) if ceiling else None
        return cls(
            slope=scale * slope,
            intercept=scale * intercept,
            logit_guessing=logit(low),
            logit_ceiling=top,
            mask=start.mask,
            link=link,
        )

    def log_probabilities(
        self, theta: Float[Array, "nodes dims"]
    ) -> Float[Array, "items options nodes"]:
        z = predictor(self.slope, theta) + self.intercept
        knows, not_knows = links.log_cdf(self.link, z), links.log_cdf(self.link, -z)
        top = -ABSENT if self.logit_ceiling is None else self.logit_ceiling
        table = [
            jnp.logaddexp(
                jax.nn.log_sigmoid(sign * self.logit_guessing) + not_knows,
                jax.nn.log_sigmoid(sign * top) + knows,
            )
            for sign in (-1, 1)
        ]
        padding = (0, 0), (0, self.mask.shape[1] - 2), (0, 0)
        return jnp.pad(jnp.stack(table, axis=1), padding, constant_values=ABSENT)

    def report(self) -> list[Quantity]:
        exists = self.mask[:, 1:2]
        asymptotes = {"guessing": self.logit_guessing, "ceiling": self.logit_ceiling}
        return linear_report(self.slope, self.intercept, self.intercept, exists) + [
            Quantity(name, "", jax.nn.sigmoid(value), exists)
            for name, value in asymptotes.items()
            if value is not None
        ]
