"""Starting values from the first and second moments of the answers."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erfinv, logit
from jaxtyping import Array, Bool, Float, Int

from jaxirt.core.forms.form import MISSING
from jaxirt.core.linear import contract
from jaxirt.core.patterns import Chunk, Patterns
from jaxirt.core.tallies import chunk_counts, option_counts, pair_sums


class Start(NamedTuple):
    """Logistic graded items that nearly match the data, from which each family derives its start.

    `shares` are the options' observed shares, and `ranks` their order along the trait.
    `correlation` is that of the factors.
    """

    slope: Float[Array, "items dims"]
    intercept: Float[Array, "items steps"]
    shares: Float[Array, "items options"]
    ranks: Int[Array, "items options"]
    mask: Bool[Array, "items options"]
    correlation: Float[Array, "dims dims"]


def moment_start(
    data: Patterns,
    mask: Bool[Array, "items options"],
    ranks: Int[Array, "items options"] | None = None,
    factors: int | Bool[Array, "items dims"] = 1,
) -> Start:
    """Take the answers for cut normal variables, and fit factors to their correlations.

    `ranks` orders options that are not in order: 1 for a key and 0 for its distractors, say, and -1
    for an option that says nothing. `factors` is a number of uncorrelated factors, or says
    which items load on which. Each points so that its slopes have a positive sum. Sparse data
    have too few pairs for correlations, and get one factor with equal loadings.
    """
    counts, sums = _tallies(data, mask.shape[1], ranks)
    codes = np.arange(mask.shape[1])[None]
    ranks = jnp.broadcast_to(codes, mask.shape) if ranks is None else ranks
    # A hundredth of a person keeps the thresholds of an unused option apart.
    counts = (counts + 0.01) * mask
    shares = (counts[..., None] * (ranks[..., None] == codes[None])).sum(1)
    shares /= shares.sum(1, keepdims=True)
    above = (shares[..., None] * (codes[:, 1:] <= codes.T)[None]).sum(1)
    steps = above > 0
    above = jnp.where(steps, above, 0.5)
    # Normal quantiles. In single precision, they compile in a fraction of the time of `ndtri`.
    centred = (2 * above - 1).clip(-1 + 1e-7, 1 - 1e-7).astype(jnp.float32)
    cuts = 2**0.5 * erfinv(centred).astype(above.dtype)
    loading, correlation = jnp.full((len(mask), 1), 0.55, cuts.dtype), jnp.eye(1, dtype=cuts.dtype)
    if sums is not None:
        rho, weights = _correlations(sums, shares, cuts, steps)
        if not isinstance(factors, int):
            loading, correlation = _confirmatory(rho, weights, factors)
        elif factors > 1:
            loading, correlation = _principal(rho, factors), jnp.eye(factors, dtype=rho.dtype)
        else:
            loading = _one_factor(rho, weights)[:, None]
    sign = jnp.where(loading.sum(0, keepdims=True) < 0, -1, 1)
    common = (contract("jd,de->je", loading, correlation) * loading).sum(1, keepdims=True)
    slope = 1.7 * sign * loading / jnp.sqrt(jnp.maximum(1 - common, 0.09))
    # The quantiles of a normal plus a logistic variable nearly add in squares.
    variance = 1.7**2 * common / jnp.maximum(1 - common, 0.09)
    intercept = jnp.sign(cuts) * jnp.sqrt(logit(above) ** 2 + variance * cuts**2)
    shares = counts / counts.sum(1, keepdims=True)
    return Start(slope, intercept, shares, ranks, mask, correlation * sign * sign.T)


def _correlations(moments: Array, shares: Array, cuts: Array, steps: Array) -> tuple[Array, Array]:
    """The normal variables' correlations, and how much each can be trusted."""
    (pairs, sums, _, products), codes = moments, jnp.arange(shares.shape[1])[None]
    mean = (shares * codes).sum(1)
    sd = jnp.sqrt((shares * codes**2).sum(1) - mean**2)
    density = steps * jnp.exp(-(cuts**2) / 2) / (jnp.sqrt(2 * jnp.pi) * sd[:, None])
    centred = products - sums * mean[None] - sums.T * mean[:, None] + pairs * jnp.outer(mean, mean)
    pearson = centred / (jnp.maximum(pairs, 1e-9) * jnp.outer(sd, sd))
    # Mehler's series to two terms: pearson = first * rho + second * rho^2 / 2.
    first, second = (jnp.outer(x, x) for x in (density.sum(1), (density * cuts).sum(1)))
    root = jnp.sqrt(jnp.maximum(first**2 + 2 * second * pearson, 0))
    rho = jnp.clip(2 * pearson / (first + root), -1, 1)
    return rho, pairs * first**2 * ~jnp.eye(len(shares), dtype=bool)


def _tallies(data: Patterns, n_options: int, ranks: Array | None) -> tuple[Array, Array | None]:
    """The options' counts and, unless sparse, `pair_sums` of their ranks in single precision."""
    if data.sparse:
        return option_counts(data, n_options), None

    def add(chunk: Chunk) -> tuple[Array, Array]:
        counts = chunk_counts(chunk, n_options)
        if ranks is not None:
            ranked = jnp.take_along_axis(ranks, chunk.answers, axis=1)
            ranked = jnp.where(chunk.answers == MISSING, MISSING, ranked)
            chunk = dataclasses.replace(chunk, answers=ranked)
        return counts, pair_sums(chunk.answers.astype(jnp.float32), chunk)

    return data.sum(add)


def _one_factor(rho: Array, weights: Array) -> Array:
    """Weighted least-squares loadings, away from zero (a saddle point) and from one."""
    target = weights * rho
    hub = jnp.argmax((target * rho).sum(1))

    def improve(_: Array, loading: Array) -> Array:
        best = (target * loading[None]).sum(1) / ((weights * loading[None] ** 2).sum(1) + 1e-9)
        return jnp.clip((loading + best) / 2, -0.95, 0.95)

    loading = jax.lax.fori_loop(0, 20, improve, rho[hub])
    return jnp.where(loading < 0, -1, 1) * jnp.maximum(jnp.abs(loading), 0.05)


def _confirmatory(rho: Array, weights: Array, pattern: Array) -> tuple[Array, Array]:
    """Each factor from its own items, then the factors' correlations, kept positive definite."""

    def own(member: Array) -> Array:
        return member * _one_factor(rho, weights * jnp.outer(member, member))

    loading = jax.vmap(own, 1, 1)(pattern)
    shared, total = (
        contract("jd,jl,le->de", x, matrix, x)
        for x, matrix in ((loading, weights * rho), (loading**2, weights))
    )
    identity = jnp.eye(pattern.shape[1], dtype=rho.dtype)
    between = shared / (total + 1e-9) * (1 - identity)
    between *= jnp.minimum(1, 0.85 / (1e-9 - jnp.linalg.eigvalsh(between)[0]))
    return loading / pattern.sum(1, keepdims=True), identity + between


def _principal(rho: Array, dims: int) -> Array:
    """Iterated principal-axis loadings."""
    diagonal = jnp.eye(len(rho), dtype=bool)

    def improve(_: Array, loading: Array) -> Array:
        common = jnp.minimum((loading**2).sum(1, keepdims=True), 0.9)
        values, vectors = jnp.linalg.eigh(jnp.where(diagonal, common, rho))
        return (vectors * jnp.sqrt(jnp.maximum(values, 0.05))[None])[:, : -dims - 1 : -1]

    return jax.lax.fori_loop(
        0, 8, improve, jnp.full((len(rho), dims), (0.4 / dims) ** 0.5, rho.dtype)
    )
