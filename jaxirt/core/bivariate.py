"""Polychoric and polyserial correlations: those of the normal variables behind ordered answers."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erfc, ndtr, ndtri
from jax.scipy.stats import norm
from jaxtyping import Array, Bool, Float, Int

from jaxirt.core.linear import contract
from jaxirt.core.optimize import minimize

# Stands for the infinite thresholds at the ends of an item.
FAR = 8.0


class Correlation(NamedTuple):
    value: Float[Array, ""]
    converged: Bool[Array, ""]


def polychoric(counts: Float[Array, "rows columns"], *, joint: bool = False) -> Correlation:
    """The maximum likelihood correlation of a two-way table. Empty cells are left empty.

    Thresholds come from the margins or, with `joint`, are estimated along with the correlation.
    """
    margins, total = (counts.sum(1), counts.sum(0)), counts.sum()

    def cells(x: Array) -> Array:
        tilts = jnp.split(x[1:], [len(counts)]) if joint else (0.0, 0.0)
        h, k = (_thresholds(m * jnp.exp(tilt)) for m, tilt in zip(margins, tilts, strict=True))
        return jnp.diff(jnp.diff(_normal_cdf(h[:, None], k[None], x[0]), axis=0), axis=1) + 1e-15

    def objective(x: Array) -> Array:
        return -(counts * jnp.log(jnp.abs(cells(x)))).sum() / total

    def fisher(x: Array) -> Array:
        scores = jax.jacfwd(cells)(x) / jnp.sqrt(jnp.abs(cells(x)) + 1e-9)[..., None]
        return contract("rcp,rct->pt", scores, scores)

    start = jnp.zeros(1 + sum(counts.shape) * joint, counts.dtype).at[0].set(_pearson(counts))
    tolerance = jnp.maximum(1e-11, jnp.finfo(counts.dtype).eps)
    best = minimize(objective, fisher, start, tolerance=tolerance, max_evaluations=100)
    # Without a discordant pair of people, or without a concordant one, the maximum is at the bound.
    after = jnp.cumsum(counts[::-1], axis=0)[::-1] - counts
    left = jnp.cumsum(after, axis=1) - after
    rising, falling = (
        (counts * x).sum() > 0 for x in (after.sum(1, keepdims=True) - left - after, left)
    )
    bound = jnp.where(rising | falling, rising * 1.0 - falling, jnp.nan)
    both = rising & falling
    return Correlation(jnp.where(both, jnp.sin(best.x[0]), bound), best.converged | ~both)


def polyserial(
    answers: Int[Array, " persons"],
    x: Float[Array, " persons"],
    weights: Float[Array, " persons"],
    n_options: int,
    *,
    joint: bool = False,
) -> Correlation:
    """The same between an item and a continuous variable, which is standardised first."""
    weights = weights * ((answers >= 0) & jnp.isfinite(x))
    weights, answers, x = weights / weights.sum(), jnp.maximum(answers, 0), jnp.nan_to_num(x)
    x -= (weights * x).sum()
    x /= jnp.sqrt((weights * x**2).sum())
    margin = jax.ops.segment_sum(weights, answers, n_options)

    def logliks(p: Array) -> Array:
        cuts = _thresholds(margin * jnp.exp(p[1:] if joint else 0.0)) * jnp.cosh(p[0])
        upper = jnp.where(weights > 0, cuts[answers + 1], cuts[answers] + 1)
        high, low = upper - jnp.sinh(p[0]) * x, cuts[answers] - jnp.sinh(p[0]) * x
        # By symmetry, work in the left tail, where the difference keeps its digits. The series in
        # `links.log_between` reaches further into the tail, but is too slow to run for each person.
        side = jnp.where(high + low > 0, -(0.5**0.5), 0.5**0.5)
        return jnp.log(
            jnp.abs(erfc(-side * high) - erfc(-side * low)) / 2 + jnp.finfo(x.dtype).tiny
        )

    def outer_product(p: Array) -> Array:
        scores = jax.jacfwd(logliks)(p)
        return contract("np,nt->pt", scores * weights[:, None], scores)

    # The moment estimate: the covariance with x over that with the item's own normal variable.
    guess = (weights * x * answers).sum() / norm.pdf(_thresholds(margin)).sum()
    best = minimize(
        lambda p: -(weights * logliks(p)).sum(),
        outer_product,
        jnp.zeros(1 + n_options * joint, x.dtype).at[0].set(jnp.arctanh(guess.clip(-0.95, 0.95))),
        tolerance=jnp.maximum(1e-11, jnp.finfo(x.dtype).eps),
        max_evaluations=100,
    )
    return Correlation(jnp.tanh(best.x[0]), best.converged)


def _thresholds(margin: Array) -> Array:
    below = jnp.cumulative_sum(margin, include_initial=True) / margin.sum()
    inside = (below > 1e-12) & (below < 1 - 1e-12)
    return jnp.where(inside, ndtri(jnp.where(inside, below, 0.5)), jnp.sign(below - 0.5) * FAR)


def _normal_cdf(h: Array, k: Array, angle: Array) -> Array:
    """`P(X < h, Y < k)` at correlation `sin(angle)`, by integrating Plackett's identity."""
    nodes, weights = (x.astype(h.dtype)[:, None, None] for x in np.polynomial.legendre.leggauss(20))
    t = jnp.arcsin(jnp.sin(angle) * (1 - 1e-9))
    # Squaring crowds the nodes towards the end, where the integrand is steep near a correlation of
    # 1.
    back = (nodes + 1) / 2
    sine = jnp.sin(t * (1 - back**2))
    exponent = ((h**2 + k**2)[None] - 2 * sine * (h * k)[None]) / (2 * (1 - sine**2))
    return ndtr(h) * ndtr(k) + t * (weights * back * jnp.exp(-exponent)).sum(0) / (2 * jnp.pi)


def _pearson(counts: Array) -> Array:
    p = counts / counts.sum()
    a, b = (jnp.arange(len(m)) - (m * jnp.arange(len(m))).sum() for m in (p.sum(1), p.sum(0)))
    a, b = a[:, None], b[None]
    return (p * a * b).sum() / jnp.sqrt((p * a**2).sum() * (p * b**2).sum())
