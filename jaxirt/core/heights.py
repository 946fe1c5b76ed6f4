"""A person's likelihood times the prior at each node, on a scale that float64 can hold."""

import math
from collections.abc import Callable
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxirt.core.forms.bundles import Bundles
from jaxirt.core.forms.form import Lookup
from jaxirt.core.patterns import Chunk

# Above this likelihood, what underflows at other nodes is far below the rounding of their sum.
SMALLEST = 1e-280
# In nats, the surprisal of blind guessing past which most chunks would underflow.
LONGEST = 400
# With fewer persons in a chunk, the data are too small to repay the compiling of both ways.
FEWEST = 1024


class Heights(NamedTuple):
    """The joint probabilities are `exp(log_unit) * heights`, and the heights add up to `area`."""

    log_unit: Float[Array, "*persons"]
    heights: Float[Array, "*persons nodes"]
    area: Float[Array, "*persons"]


def each_person[T](function: Callable[[Heights], T], lookup: Lookup, chunk: Chunk) -> T:
    """A function of each person's heights, given a table of log-probabilities."""
    if isinstance(form := chunk.form, Bundles) and _can_multiply(lookup, form, chunk):
        return jax.vmap(function)(_multiplied(lookup, form, chunk.answers))
    return chunk.each(lambda log_joint: function(from_logs(log_joint)), lookup)


def from_logs(log_joint: Float[Array, " nodes"]) -> Heights:
    """Tables are finite, so this can do without the guards of `logsumexp`, and their kernels."""
    held = jax.lax.stop_gradient(log_joint)
    peak = held.max()
    # The maximum changes no value. It keeps XLA from working in place, where its quick code
    # generator falls back from vectors to one exponential at a time.
    heights = jnp.exp(log_joint - jnp.maximum(peak, held[0]))
    return Heights(peak, heights, heights.sum())


def _can_multiply(lookup: Lookup, form: Bundles, chunk: Chunk) -> bool:
    double = lookup.change.dtype == jnp.float64 and not chunk.single
    return double and len(chunk.weights) >= FEWEST and form.n_items * math.log(form.base) <= LONGEST


@eqx.filter_custom_jvp
def _multiplied(lookup: Lookup, form: Bundles, answers: Array) -> Heights:
    """Multiplying probabilities needs no maximum or exponential by person, unless it underflows."""
    heights = form.product(jax.tree.map(jnp.exp, lookup), answers)
    area = heights.sum(1)
    return jax.lax.cond(
        area.min() > SMALLEST,
        lambda: Heights(jnp.zeros_like(area), heights, area),
        lambda: jax.vmap(from_logs)(form.total(lookup, answers)[0]),
    )


@_multiplied.def_jvp
def _multiplied_jvp(primals: tuple, tangents: tuple) -> tuple[Heights, Heights]:
    """The logarithms add up, whichever way the heights were found."""
    (lookup, form, answers), found = primals, _multiplied(*primals)
    d_lookup = eqx.combine(tangents[0], jax.tree.map(jnp.zeros_like, lookup))
    _, d_logs = jax.jvp(lambda x: form.total(x, answers)[0], (lookup,), (d_lookup,))
    change = found.heights * d_logs
    return found, Heights(jnp.zeros_like(found.area), change, change.sum(1))
