"""The estimation cycle of Ramsay et al., section 2.4: bin, smooth, rescore."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.fft import dct, idct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxirt.core.bspline import Basis
from jaxirt.core.families.spline import Spline
from jaxirt.core.forms.form import Lookup
from jaxirt.core.index import index_scores
from jaxirt.core.linear import contract
from jaxirt.core.patterns import Chunk, Patterns
from jaxirt.core.ranks import percent_ranks
from jaxirt.core.scope import arc_length
from jaxirt.core.smoothing import binned_surprisals, smooth_surprisals

# The density of the index is held as the shares of this many equal cells.
CELLS = 200


class Cycle(NamedTuple):
    """The outcome of one cycle.

    `shares` is the population's distribution after rescoring: the share at index 0, that in each
    cell, and that at 100. Bins past the last have no width and no answers. `mean_surprisal` and
    `scope` are in nats.
    """

    items: Spline
    indices: Float[Array, " persons"]
    shares: Float[Array, " cells"]
    edges: Float[Array, " edges"]
    centres: Float[Array, " bins"]
    counts: Float[Array, "items options bins"]
    binned: Float[Array, "items options bins"]
    smoothed: Bool[Array, " items"]
    mean_surprisal: Float[Array, ""]
    scope: Float[Array, ""]


def jittered_ranks(
    scores: Float[Array, " persons"], weights: Float[Array, " persons"], *, key: PRNGKeyArray
) -> Float[Array, " persons"]:
    """Percent ranks of sum scores, with ties broken at random."""
    # Smaller than the paper's half point, so that fractional scores keep their order too.
    jitter = 1e-3 * jax.random.uniform(key, scores.shape, scores.dtype)
    return percent_ranks(scores + jitter, weights)


def index_shares(
    index: Float[Array, " persons"], weights: Float[Array, " persons"]
) -> Float[Array, " cells"]:
    """The shares of people at 0, in each cell between, and at 100.

    The cells are smoothed by a normal kernel, reflected at both ends. Its width, `sd / n^(1/3)`,
    suits quantiles: one that suits the density itself leaves the bins far from equal.
    """
    cell = jnp.where(index >= 100, CELLS + 1, jnp.ceil(index * CELLS / 100)).astype(int)
    counts = jax.ops.segment_sum(weights, cell, CELLS + 2)
    inside = counts[1:-1] + 1e-12
    x = (jnp.arange(CELLS, dtype=index.dtype) + 0.5) * 100 / CELLS
    n = inside.sum()
    sd = jnp.sqrt((inside * (x - (inside * x).sum() / n) ** 2).sum() / n)
    width = jnp.maximum(sd / jnp.cbrt(n), 1)
    # That kernel damps each cosine of the interval by its own factor.
    frequency = jnp.arange(CELLS, dtype=index.dtype) * jnp.pi / 100
    inside = idct(jnp.exp(-((frequency * width) ** 2) / 2) * dct(inside))
    # A trace of uniform density keeps the quantiles defined where nobody is.
    inside = jnp.maximum(inside, 1e-9 * n)
    return counts.at[1:-1].set(inside) / counts.sum()


def cycle(
    data: Patterns,
    mask: Bool[Array, "items options"],
    index: Float[Array, " persons"],
    shares: Float[Array, " cells"],
    *,
    basis: Basis,
    n_bins: Int[Array, ""] | int,
    max_bins: int,
    penalty: Float[Array, ""] | float = 0.0,
    ends: Float[Array, " persons"] | None = None,
) -> Cycle:
    """Fit curves to the people's current indices, then give them new ones.

    The bins have equal shares of the density inside (0, 100); people at an end join the end bin.
    Ties make bins unequal, so each stands at its people's mean index and is weighted by their
    number. People stay at their `ends`, where those are not NaN: a tied block at the floor would
    otherwise drift inwards, and others would pass it.
    """
    below = jnp.cumulative_sum(shares[1:-1], include_initial=True)
    levels = jnp.arange(max_bins + 1) / n_bins
    edges = jnp.interp(levels, below / below[-1], jnp.linspace(0, 100, CELLS + 1))
    upper = jnp.where(levels[1:] >= 1, jnp.inf, edges[1:])[:, None]
    lower = jnp.concatenate([jnp.full_like(upper[:1], -jnp.inf), upper[:-1]])

    def tally(chunk: Chunk, index: Array) -> tuple[Lookup, Array]:
        inside = ((lower <= index[None]) & (index[None] < upper)).astype(index.dtype)
        return chunk.tally(inside), contract("bn,n->b", inside, chunk.weights * index)

    sums, index_sums = data.sum(tally, index)
    counts, sizes = data.by_option(sums, mask.shape[1]), sums.offset
    centres, binned = index_sums / jnp.where(sizes > 0, sizes, 1), binned_surprisals(counts, mask)
    items, smoothed = smooth_surprisals(
        binned, centres, mask, basis, penalty=penalty, weights=sizes * n_bins / sizes.sum()
    )

    mesh = jnp.asarray(basis.mesh(16 * (len(basis.breaks()) - 1) * max(2, basis.order - 1) - 1))
    best = index_scores(items, data, mesh, mesh).minima
    index, weights = best.place[:, 0], data.weights.ravel()
    if ends is not None:
        index = jnp.where(jnp.isnan(ends), index, ends)
    return Cycle(
        items=items,
        indices=index,
        shares=index_shares(index, weights),
        edges=edges,
        centres=centres,
        counts=counts,
        binned=binned,
        smoothed=smoothed,
        mean_surprisal=(weights * best.value[:, 0]).sum() / weights.sum(),
        scope=arc_length(items, jnp.asarray(basis.mesh(200)))[-1],
    )
