"""Residuals at people's trait estimates: infit, outfit, Q3 and Zh."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxirt.core.forms.form import MISSING
from jaxirt.core.items import Items
from jaxirt.core.linear import contract
from jaxirt.core.model import Model, by_group
from jaxirt.core.patterns import Chunk, Patterns
from jaxirt.core.tallies import chosen_values, pair_correlations, pair_sums

# With one factor, curves are tabulated at this many points and interpolated, to about 1e-4.
POINTS = 512
# Items are slow to evaluate, so the table itself comes from polynomials: their number and order.
PIECES, ORDER = 16, 8


class _Curves(NamedTuple):
    """By item: the score's mean, variance and fourth central moment; `ln P`'s mean and variance."""

    mean: Array
    variance: Array
    fourth: Array
    log_mean: Array
    log_variance: Array
    log_p: Array


class MeanSquares(NamedTuple):
    """Mean squares, which are 1 in expectation, and their Wilson-Hilferty z scores."""

    infit: Float[Array, " items"]
    outfit: Float[Array, " items"]
    z_infit: Float[Array, " items"]
    z_outfit: Float[Array, " items"]


def mean_squares(
    model: Model,
    data: Patterns,
    theta: Float[Array, "persons dims"],
    scores: Float[Array, "items options"],
) -> MeanSquares:
    """Infit weights squared residuals by their variance, and outfit does not."""
    at = _evaluator(model, theta, scores)

    def add(chunk: Chunk, theta: Array) -> Array:
        curves, weights = at(chunk, theta), (chunk.answers != MISSING) * chunk.weights[None]
        square, variance = _residuals(curves, chunk, scores) ** 2, curves.variance + 1e-30
        spread, kurtosis = curves.fourth - variance**2, curves.fourth / variance**2
        terms = 1, square, variance, spread, square / variance, kurtosis
        return jnp.stack([(weights * term).sum(1) for term in terms])

    n, square, variance, spread, standard, kurtosis = data.sum(add, theta)
    fits = square / variance, standard / n
    # Wilson and Hilferty's formula fails for a wider spread than that of one degree of freedom.
    sds = [jnp.sqrt(jnp.minimum(x, 2)) for x in (spread / variance**2, (kurtosis - n) / n**2)]
    return MeanSquares(
        *fits, *((jnp.cbrt(x) - 1) * 3 / q + q / 3 for x, q in zip(fits, sds, strict=True))
    )


def residual_correlations(
    model: Model,
    data: Patterns,
    theta: Float[Array, "persons dims"],
    scores: Float[Array, "items options"],
) -> Float[Array, "items items"]:
    """Yen's Q3, over the people who answered both items."""
    at = _evaluator(model, theta, scores)

    def add(chunk: Chunk, theta: Array) -> Array:
        return pair_sums(_residuals(at(chunk, theta), chunk, scores), chunk)

    return pair_correlations(data.sum(add, theta))


def standardised_likelihoods(
    model: Model, data: Patterns, theta: Float[Array, "persons dims"]
) -> Float[Array, " persons"]:
    """Zh (Drasgow, Levine and Williams): a log-likelihood less its mean, over its SD."""
    at = _evaluator(model, theta, jnp.zeros(model.items.mask.shape[-2:], theta.dtype))

    def each(chunk: Chunk, theta: Array) -> Array:
        curves, answered = at(chunk, theta), chunk.answers != MISSING
        gap = (answered * (curves.log_p - curves.log_mean)).sum(0)
        return gap / jnp.sqrt((answered * curves.log_variance).sum(0))

    return data.map(each, theta)


def _residuals(curves: _Curves, chunk: Chunk, scores: Array) -> Array:
    return chosen_values(chunk, scores) - curves.mean


def _curves(log_p: Array, mask: Array, scores: Array) -> _Curves:
    p = jnp.where(mask[..., None], jnp.exp(log_p), 0)
    mean, log_mean = (p * scores[..., None]).sum(1), (p * log_p).sum(1)
    square, log_square = (scores[..., None] - mean[:, None]) ** 2, (log_p - log_mean[:, None]) ** 2
    variance, fourth, log_variance = ((p * x).sum(1) for x in (square, square**2, log_square))
    return _Curves(mean, variance, fourth, log_mean, log_variance, log_p)


def _evaluator(model: Model, theta: Array, scores: Array) -> Callable[[Chunk, Array], _Curves]:
    """A function for the curves at a chunk's own points, with `log_p` that of the chosen option."""
    items = model.grouped().items

    def direct(chunk: Chunk, theta: Array) -> _Curves:
        own = chunk.own(items)
        log_p = own.log_chosen(theta[:, None], chunk.answers)[..., 0]
        return _curves(own.log_probabilities(theta), own.mask, scores)._replace(log_p=log_p)

    if theta.shape[1] > 1:
        return direct
    low, span = theta.min(), theta.max() - theta.min() + 1e-6
    width = span / (POINTS - 1)

    def tabulate(group: Items) -> _Curves:
        curves = _curves(_log_probabilities(group, low, span), group.mask, scores)
        # With the points first, a person's values for every item lie side by side.
        return jax.tree.map(jnp.transpose, curves)

    tables = by_group(tabulate, items)

    def interpolated(chunk: Chunk, theta: Array) -> _Curves:
        place = (theta - low) / width
        cell, part = jnp.floor(place).astype(int), place - jnp.floor(place)

        def read(table: Array) -> Array:
            if table.ndim == 3:
                ends = [table[chunk.group, cell[:, 0] + step] for step in (0, 1)]
            else:
                own = jnp.maximum(chunk.answers.T, 0), jnp.arange(len(scores))[None]
                ends = [table[chunk.group, cell + step, *own] for step in (0, 1)]
            return (ends[0] * (1 - part) + ends[1] * part).T

        return jax.tree.map(read, tables)

    return interpolated


def _log_probabilities(items: Items, low: Array, span: Array) -> Array:
    """At `POINTS` even steps over the span, from their values at each piece's Chebyshev nodes."""
    size, nodes = POINTS // PIECES, np.polynomial.chebyshev.chebpts2(ORDER)
    basis = np.vander(np.linspace(-1, 1, size), ORDER) @ np.linalg.inv(np.vander(nodes))
    steps = size * np.arange(PIECES)[:, None] + (size - 1) * (nodes[None] + 1) / 2
    shares = (steps / (POINTS - 1)).reshape(-1, 1).astype(low.dtype)
    exact = items.log_probabilities(low + span * shares).reshape(-1, ORDER)
    return contract("no,so->ns", exact, basis.astype(exact.dtype)).reshape(*items.mask.shape, -1)
