"""Link functions."""

from typing import Literal

import jax
import jax.numpy as jnp
from jax.scipy.special import log_ndtr, ndtr
from jaxtyping import Array

Link = Literal["logit", "probit"]

# The logistic curve is within 0.01 of the normal ogive when its argument is scaled by this.
LOGIT_SCALE = 1.702


def scale(link: Link) -> float:
    """What turns a logit coefficient into one of this link, nearly."""
    return 1.0 if link == "logit" else 1 / LOGIT_SCALE


def cdf(link: Link, z: Array) -> Array:
    return jax.nn.sigmoid(z) if link == "logit" else ndtr(z)


def log_cdf(link: Link, z: Array) -> Array:
    return jax.nn.log_sigmoid(z) if link == "logit" else log_ndtr(z, series_order=8)


def log_between(link: Link, eta: Array, upper: Array, lower: Array) -> Array:
    """`ln(F(eta + upper) - F(eta + lower))`. The difference itself rounds to zero in the tails."""
    high, low = eta + upper, eta + lower
    if link == "logit":
        # sigmoid(a) - sigmoid(b) = sigmoid(a) sigmoid(-b) (1 - exp(b - a))
        return _log_sigmoids(high, -low) + _log_gap(lower - upper)
    # By symmetry, work in the left tail, where the logarithms keep their digits.
    right = high + low > 0
    large = log_cdf(link, jnp.where(right, -low, high))
    small = log_cdf(link, jnp.where(right, -high, low))
    return large + _log_gap(jnp.where(lower == upper, 0, small - large))


@jax.custom_jvp
def _log_sigmoids(a: Array, b: Array) -> Array:
    """`log_sigmoid(a) + log_sigmoid(b)` with one logarithm, and fewer kernels to compile."""
    x, y = jnp.exp(-jnp.abs(a)), jnp.exp(-jnp.abs(b))
    return jnp.minimum(a, 0) + jnp.minimum(b, 0) - jnp.log1p(x + y + x * y)


@_log_sigmoids.defjvp
def _log_sigmoids_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    def slope(z: Array) -> Array:
        """`sigmoid(-z)`, from the exponential that the value needs too."""
        x = jnp.exp(-jnp.abs(z))
        return jnp.where(z >= 0, x, 1) / (1 + x)

    (a, b), (da, db) = primals, tangents
    return _log_sigmoids(a, b), slope(a) * da + slope(b) * db


def _log_gap(x: Array) -> Array:
    """`ln(1 - exp(x))`, kept finite for an option that equal intercepts have closed."""
    return jnp.log(-jnp.expm1(jnp.where(x == 0, -1e-13, x)))
