"""Rules that integrate a person's likelihood over the trait."""

import math
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float

from jaxirt.core.model import Model
from jaxirt.core.patterns import Chunk, Lookup, Patterns

# Nodes are `BEND * sinh(t / BEND)` for equally spaced t: nearly even where people are, and wider
# apart in the tails. The map is analytic, so the error still falls exponentially with the spacing.
BEND = 3.0
LIMIT = 7.0


class Grid(eqx.Module):
    """Nodes that everyone shares, in standard units of the trait, and their prior weights."""

    nodes: Float[Array, "nodes dims"]
    log_weights: Float[Array, " nodes"]

    def tables(self, model: Model, data: Patterns) -> Any:
        """All that the likelihood needs of one group's model."""
        offset, change = data.lookup(model.table(self.nodes))
        return Lookup(offset + self.log_weights, change)

    def log_marginal(self, tables: Any, chunk: Chunk) -> Float[Array, " persons"]:
        return jax.nn.logsumexp(chunk.total(tables), axis=0)

    def posterior(self, tables: Any, chunk: Chunk) -> Float[Array, "nodes persons"]:
        return jax.nn.softmax(chunk.total(tables), axis=0)


def span(limit: float) -> float:
    """The length of the interval of t whose nodes cover `[-limit, limit]`."""
    return 2 * BEND * math.asinh(limit / BEND)


def normal_grid(n_nodes: int = 64, *, limit: float = LIMIT, shift: float = 0.0) -> Grid:
    """The trapezoid rule for one standard normal factor.

    `shift` moves the nodes by that share of their spacing. A grid and its copy shifted by a half
    are together the grid of twice the density, and their errors are nearly equal and opposite.

    >>> grid = normal_grid(32)
    >>> round(float(np.exp(grid.log_weights) @ grid.nodes[:, 0] ** 2), 5)
    1.0
    """
    t = span(limit) * ((np.arange(n_nodes) + shift) / (n_nodes - 1) - 0.5)
    z = BEND * np.sinh(t / BEND)
    weights = np.exp(-(z**2) / 2) * np.cosh(t / BEND)
    return Grid(*jax.device_put((z[:, None], np.log(weights / weights.sum()))))


def spacing(z: np.ndarray, n_nodes: int, limit: float = LIMIT) -> np.ndarray:
    """The distance between the nodes of `normal_grid` near each z."""
    return span(limit) / (n_nodes - 1) * np.hypot(1, z / BEND)
