"""Sums over the answers themselves."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxirt.core.forms.form import MISSING
from jaxirt.core.linear import contract
from jaxirt.core.patterns import Chunk, Patterns


def option_counts(data: Patterns, n_options: int) -> Float[Array, "items options"]:
    if data.sparse:
        sums = data.sum(lambda chunk: chunk.tally(jnp.ones_like(chunk.weights)[None]))
        return data.by_option(sums, n_options)[..., 0]
    return data.sum(lambda chunk: chunk_counts(chunk, n_options))


def chunk_counts(chunk: Chunk, n_options: int) -> Float[Array, "items options"]:
    chosen = chunk.answers[:, None] == np.arange(n_options, dtype=np.int8)[None, :, None]
    return contract("jkn,n->jk", chosen.astype(chunk.weights.dtype), chunk.weights)


def mean_lengths(data: Patterns) -> Float[Array, "groups items"]:
    """How many answers an item's respondents gave, on average. NaN if it has none."""

    def add(chunk: Chunk) -> Array:
        present = (chunk.answers != MISSING).astype(chunk.weights.dtype)
        sums = contract("jn,n->j", present, chunk.weights * present.sum(0))
        return jnp.outer(jnp.arange(len(data.size)) == chunk.group, sums)

    return data.sum(add) / data.answered


def pair_counts(
    data: Patterns, n_options: int, group: Int[Array, " persons"], n_groups: int
) -> Float[Array, "groups items options items options"]:
    """Every pair's two-way table, within each group of persons."""

    def add(chunk: Chunk, group: Array) -> Array:
        # Single precision counts one chunk exactly, at twice the speed.
        chosen = jax.nn.one_hot(chunk.answers, n_options, axis=1, dtype=jnp.float32)

        def table(number: Array) -> Array:
            weights = chunk.weights.astype(jnp.float32) * (group == number)
            return contract("jkn,lmn->jklm", chosen * weights[None, None], chosen)

        return jax.lax.map(table, jnp.arange(n_groups)).astype(chunk.weights.dtype)

    return data.sum(add, group)


def chosen_values(
    chunk: Chunk, values: Float[Array, "items options"]
) -> Float[Array, "items persons"]:
    """The value of each answer, or 0 for a missing one. Selecting is faster than gathering."""
    return jnp.asarray(
        sum(jnp.where(chunk.answers == k, x[:, None], 0) for k, x in enumerate(values.T))
    )


def value_sums(
    data: Patterns, values: Float[Array, "items options"]
) -> Float[Array, "4 items items"]:
    """`pair_sums` of the answers' values. Each chunk is summed in the precision of `values`."""
    return data.sum(lambda chunk: pair_sums(chosen_values(chunk, values), chunk))


def pair_sums(x: Float[Array, "items persons"], chunk: Chunk) -> Float[Array, "4 items items"]:
    """Weighted sums of 1, x, x^2 and x y over the people who answered both items of a pair."""
    present = (chunk.answers != MISSING).astype(x.dtype)
    x *= present
    terms = jnp.stack([present, x, x**2]) * chunk.weights.astype(x.dtype)[None, None]
    sums = jax.lax.cond(
        chunk.answers.min() == MISSING,
        lambda: contract("tjn,ln->tjl", terms, present),
        lambda: terms.sum(2, keepdims=True).repeat(len(x), 2),
    )
    products = contract("jn,ln->jl", terms[1], x)
    return jnp.concatenate([sums, products[None]]).astype(chunk.weights.dtype)


def pair_correlations(sums: Float[Array, "4 items items"]) -> Float[Array, "items items"]:
    """NaN where an item does not vary among the people who answered both."""
    n, first, second, product = sums
    spread = second - first**2 / n
    spread = jnp.where(spread > 1e-10 * second, spread, jnp.nan)
    return (product - first * first.T / n) / jnp.sqrt(spread * spread.T)
