"""Rules that integrate a person's likelihood over the trait."""

import abc
import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxirt.core.forms.form import Lookup
from jaxirt.core.heights import each_person, from_logs
from jaxirt.core.linear import contract
from jaxirt.core.model import Model
from jaxirt.core.patterns import Chunk, Patterns

# Nodes are `BEND * sinh(t / BEND)` for equally spaced t: nearly even where people are, and wider
# apart in the tails. The map is analytic, so the error still falls exponentially with the spacing.
BEND = 3.0
LIMIT = 7.0


class Rule(eqx.Module):
    """A way to integrate. Models and tables in these methods are those of one group."""

    @abc.abstractmethod
    def tables(self, model: Model, data: Patterns) -> Any:
        """All that the likelihood needs of the model."""

    @abc.abstractmethod
    def log_marginal(self, tables: Any, chunk: Chunk) -> Float[Array, " persons"]:
        """Each person's marginal log-likelihood."""

    @abc.abstractmethod
    def moments(self, model: Model, tables: Any, chunk: Chunk) -> Float[Array, "2 persons dims"]:
        """The posterior means of the trait and of its square."""


class Grid(Rule):
    """Nodes that everyone shares, in standard units of the trait, and their prior weights."""

    nodes: Float[Array, "nodes dims"]
    log_weights: Float[Array, " nodes"]

    def tables(self, model: Model, data: Patterns) -> Any:
        offset, change = data.lookup(model.table(self.nodes))
        return Lookup(offset + self.log_weights, change)

    def log_marginal(self, tables: Any, chunk: Chunk) -> Float[Array, " persons"]:
        return each_person(lambda x: x.log_unit + jnp.log(x.area), tables, chunk)

    def posterior(self, tables: Any, chunk: Chunk) -> Float[Array, "nodes persons"]:
        heights = jax.vmap(lambda x: from_logs(x).heights, 1, 1)(chunk.total(tables))
        return heights / heights.sum(0, keepdims=True)

    def moments(self, model: Model, tables: Any, chunk: Chunk) -> Float[Array, "2 persons dims"]:
        theta = model.trait(self.nodes)
        # One product gives the normalising sum too, and spares a pass over the posterior.
        powers = jnp.stack([jnp.ones_like(theta), theta, theta**2], axis=1)
        sums = each_person(lambda x: contract("q,qmd->md", x.heights, powers), tables, chunk)
        return (sums[:, 1:] / sums[:, :1]).swapaxes(0, 1)


def span(limit: float) -> float:
    """The length of the interval of t whose nodes cover `[-limit, limit]`."""
    return 2 * BEND * math.asinh(limit / BEND)


def axis_nodes(
    n_nodes: int, dims: int, limit: float, shift: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each axis's nodes and the logs of their widths, both nodes by dims.

    The axes move by different shares of `shift`, so that errors along diagonals change too.
    """
    shifts = shift * np.resize([1.0, 0.5, 0.75, 1.25], dims)
    t = span(limit) * ((np.arange(n_nodes)[:, None] + shifts) / (n_nodes - 1) - 0.5)
    return BEND * np.sinh(t / BEND), np.log(np.cosh(t / BEND))


def normal_grid(
    n_nodes: int = 64, dims: int = 1, *, limit: float = LIMIT, shift: float = 0.0
) -> Grid:
    """The trapezoid rule for a standard normal trait, with `n_nodes` along each axis.

    The corners beyond `limit` are left out. `shift` moves the nodes by that share of their spacing.
    In one dimension, a grid and its copy shifted by a half are together the grid of twice the
    density, and their errors are nearly equal and opposite.

    >>> grid = normal_grid(32)
    >>> round(float(np.exp(grid.log_weights) @ grid.nodes[:, 0] ** 2), 5)
    1.0
    """
    at = np.indices([n_nodes] * dims).reshape(dims, -1).T, np.arange(dims)
    z, widths = (x[at] for x in axis_nodes(n_nodes, dims, limit, shift))
    # The count does not depend on the shift, so a shifted grid compiles nothing new.
    count = (
        np.linalg.norm(axis_nodes(n_nodes, dims, limit, 0)[0][at], axis=1) < limit + 1e-9
    ).sum()
    kept = np.sort(np.argsort((z**2).sum(1))[:count])
    weights = np.exp((widths - z**2 / 2).sum(1))[kept]
    return Grid(*jax.device_put((z[kept], np.log(weights / weights.sum()))))


def spacing(z: np.ndarray, n_nodes: int, limit: float = LIMIT) -> np.ndarray:
    """The distance between the nodes of `normal_grid` near each z."""
    return span(limit) / (n_nodes - 1) * np.hypot(1, z / BEND)
