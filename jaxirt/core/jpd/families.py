"""Distributions of one column, given a linear predictor `eta` and a few extra parameters."""

import abc
import math

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln
from jaxtyping import Array, Float

from jaxirt.core.jpd.special import log, log1p, log_bessel, softplus_sum, stirling
from jaxirt.core.linear import contract

# Stands for the infinite thresholds at the ends of an ordinal column, and for padding.
FAR = 1e9


class Family(eqx.Module):
    """A log density with all its constants, in natural logs."""

    @abc.abstractmethod
    def kernel(self, y: Array, eta: Array, *local: Array) -> Array:
        """The log density, given the extra parameters that bear on `y`."""

    def local(self, y: Array, extra: Float[Array, " extras"]) -> Array:
        """Picks those parameters."""
        return extra

    def log_prob(self, y: Array, eta: Array, extra: Float[Array, " extras"]) -> Array:
        return self.kernel(y, eta, *self.local(y, extra))


class Gaussian(Family):
    """Mean `eta`. The extra parameter is the log of the variance."""

    def kernel(self, y: Array, eta: Array, *local: Array) -> Array:
        return -((y - eta) ** 2 * jnp.exp(-local[0]) + (local[0] + math.log(2 * math.pi))) / 2


class Gamma(Family):
    """Mean `mu = exp(eta)`, or `eta` itself, and variance `s mu^2`. The extra one is `log s`."""

    link: str = eqx.field(static=True, default="log")

    def kernel(self, y: Array, eta: Array, *local: Array) -> Array:
        shape, log_y = jnp.exp(-local[0]), jnp.log(y)
        if self.link == "log":
            misfit = log_y + 1 - eta - y * jnp.exp(-eta)
        else:
            misfit = log_y + 1 - log(eta) - y / eta
        return shape * misfit - log_y - (stirling(shape) + (local[0] + math.log(2 * math.pi)) / 2)


class Bernoulli(Family):
    """Log odds `eta`."""

    def kernel(self, y: Array, eta: Array, *local: Array) -> Array:
        return -softplus_sum((1 - 2 * y) * eta)


class Ordinal(Family):
    """Cumulative logit: `P(y <= k) = sigmoid(extra[k] - eta)`, for `y = 0, 1, ...`."""

    def local(self, y: Array, extra: Float[Array, " extras"]) -> Array:
        cuts = jnp.pad(extra, 1, constant_values=(-FAR, FAR))
        return jnp.stack([cuts[y.astype(int)], cuts[y.astype(int) + 1]])

    def kernel(self, y: Array, eta: Array, *local: Array) -> Array:
        lower, upper = local
        return jnp.log(-jnp.expm1(lower - upper)) - softplus_sum(lower - eta, eta - upper)

    def log_prob(self, y: Array, eta: Array, extra: Float[Array, " extras"]) -> Array:
        """The same, with the first term taken once for each level rather than for each row."""
        cuts = jnp.pad(extra, 1, constant_values=(-FAR, FAR))
        widths = jnp.log(-jnp.expm1(jnp.where(cuts[:-1] < FAR, -jnp.diff(cuts), -1)))
        # A product with indicators is several times as quick as a gather.
        level = jax.nn.one_hot(y.astype(int), len(widths), dtype=eta.dtype)
        width, lower, upper = (
            contract("k,...k->...", x, level) for x in (widths, cuts[:-1], cuts[1:])
        )
        return width - softplus_sum(lower - eta, eta - upper)


class Poisson(Family):
    """Mean `mu = exp(eta)`."""

    def kernel(self, y: Array, eta: Array, *local: Array) -> Array:
        return y * eta - jnp.exp(eta) - gammaln(y + 1)


class NegativeBinomial(Family):
    """Mean `mu = exp(eta)` and variance `mu + s mu^2`, where `s = sinh(extra)^2`."""

    def kernel(self, y: Array, eta: Array, *local: Array) -> Array:
        s = _from_zero(local[0])
        size = 1 / s
        # log Gamma(y + size) - log Gamma(size) - y log size, which stays exact as s nears 0.
        rising = (y + size - 0.5) * log1p(y * s) - y + stirling(y + size) - stirling(size)
        return rising + y * eta - (y + size) * log1p(s * jnp.exp(eta)) - gammaln(y + 1)


class PIG(Family):
    """Poisson-inverse Gaussian, with the mean and variance of `NegativeBinomial`."""

    def kernel(self, y: Array, eta: Array, *local: Array) -> Array:
        s, mean = _from_zero(local[0]), jnp.exp(eta)
        q = jnp.sqrt(1 + 2 * s * mean)
        return y * (eta - log(q)) - 2 * mean / (1 + q) + log_bessel(y, s / q) - gammaln(y + 1)


class ZeroInflated(Family):
    """A count family with further zeros, whose odds are `sinh(extra[-1])^2`."""

    counts: Family

    def kernel(self, y: Array, eta: Array, *local: Array) -> Array:
        odds, counted = _from_zero(local[-1]), self.counts.kernel(y, eta, *local[:-1])
        return jnp.where(y == 0, log(odds + jnp.exp(counted)), counted) - jnp.log1p(odds)


def _from_zero(u: Array) -> Array:
    """Like `exp(2u)` far from zero. But a maximum on the boundary is an ordinary one, at `u = 0`,
    where a log scale would send Newton's method on an endless walk."""
    grown = jnp.exp(u)
    return ((grown - 1 / grown) / 2) ** 2 + float(jnp.finfo(u.dtype).eps) ** 0.65
