"""The score index: where F, the summed surprisal of a person's answers, is least (equation 11)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxirt.core.derivatives import surprisals
from jaxirt.core.items import Items
from jaxirt.core.linear import contract
from jaxirt.core.minima import Minima, find_minima
from jaxirt.core.patterns import Chunk, Patterns


class IndexScores(NamedTuple):
    """The minima of F in nats, and the index's first two moments under the likelihood `exp(-F)`."""

    minima: Minima
    moments: Float[Array, "persons 2"]


def index_scores(
    items: Items,
    data: Patterns,
    mesh: Float[Array, " nodes"],
    index: Float[Array, " nodes"],
    *,
    n_minima: int = 1,
) -> IndexScores:
    """Search F over a mesh of trait values, whose score indices are `index`."""
    lookup = data.lookup(jnp.stack(surprisals(items, mesh, 2), axis=2))
    widths = jnp.append(index[1:], index[-1]) - jnp.append(index[0], index[:-1])
    powers = jnp.stack([index, index**2], axis=1)

    def score(chunk: Chunk) -> IndexScores:
        curves = chunk.total(lookup)
        weights = jax.nn.softmax(jnp.log(widths)[:, None] - curves[0], axis=0)
        return IndexScores(
            find_minima(mesh, curves, n_minima), contract("qn,qm->nm", weights, powers)
        )

    return data.map(score)


def summed_surprisal(
    items: Items, data: Patterns, theta: Float[Array, " nodes"]
) -> Float[Array, "persons nodes"]:
    """Each person's F, in nats, at the same trait values."""
    lookup = data.lookup(surprisals(items, theta)[0])
    return data.map(lambda chunk: chunk.total(lookup).T)
