"""The integral over several factors when each item measures one of them."""

import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxirt.core.linear import contract
from jaxirt.core.model import Model
from jaxirt.core.patterns import Chunk, Patterns
from jaxirt.core.quadrature import Rule, axis_nodes


class Factorised(Rule):
    """A product grid on which items are evaluated along their own axis alone.

    The likelihood is a product of one vector per factor, and the integral contracts those vectors
    with the tensor of prior weights.
    """

    nodes: Float[Array, "nodes dims"]
    log_widths: Float[Array, "nodes dims"]
    pattern: Bool[Array, "items dims"]

    @classmethod
    def of(
        cls, pattern: np.ndarray, n_nodes: int, *, limit: float = 6.0, shift: float = 0.0
    ) -> Self:
        """The rule for items by factors, with one true entry in each row."""
        return cls(*jax.device_put((*axis_nodes(n_nodes, pattern.shape[1], limit, shift), pattern)))

    def tables(self, model: Model, data: Patterns) -> Any:
        table = model.items.log_probabilities(self._trait(model))
        lookup = data.lookup(table[:, :, None] * self.pattern[:, None, :, None])
        sd = jnp.sqrt(jnp.diag(model.covariance))
        precision = jnp.linalg.inv(model.covariance / jnp.outer(sd, sd))
        # The axes fall into two halves, which make the tensor a matrix.
        halves = np.split(np.arange(len(sd)), [len(sd) // 2])
        (z, a), (w, b) = (self._half(precision, axes) for axes in halves)
        cross = precision[: z.shape[1], z.shape[1] :]
        log_weights = a[:, None] + b[None] - contract("ad,de,be->ab", z, cross, w)
        return lookup, log_weights - jax.nn.logsumexp(log_weights)

    def log_marginal(self, tables: Any, chunk: Chunk) -> Float[Array, " persons"]:
        return _contracted(chunk.total(tables[0]), tables[1])

    def moments(self, model: Model, tables: Any, chunk: Chunk) -> Float[Array, "2 persons dims"]:
        # The gradient by a factor's log-likelihoods is that factor's posterior.
        posterior = jax.grad(lambda x: _contracted(x, tables[1]).sum())(chunk.total(tables[0]))
        theta = self._trait(model)
        return contract("mqd,dqn->mnd", jnp.stack([theta, theta**2]), posterior)

    def _trait(self, model: Model) -> Array:
        return model.mean[None] + jnp.sqrt(jnp.diag(model.covariance))[None] * self.nodes

    def _half(self, precision: Array, axes: np.ndarray) -> tuple[Array, Array]:
        """The product grid of some axes, and their own part of the log weights."""
        at = np.indices([len(self.nodes)] * len(axes)).reshape(len(axes), -1).T, axes[None]
        z, block = self.nodes[at], precision[np.ix_(axes, axes)]
        return z, (self.log_widths[at] - z * contract("ad,de->ae", z, block) / 2).sum(1)


def _contracted(by_factor: Float[Array, "dims nodes persons"], log_weights: Array) -> Array:
    peak = jax.lax.stop_gradient(by_factor.max(1, keepdims=True))
    vectors = list(jnp.exp(by_factor - peak))

    def outer(a: Array, b: Array) -> Array:
        return (a[:, None] * b[None]).reshape(-1, a.shape[1])

    half = len(vectors) // 2
    left, right = functools.reduce(outer, vectors[:half]), functools.reduce(outer, vectors[half:])
    total = (left * contract("ab,bn->an", jnp.exp(log_weights), right)).sum(0)
    return jnp.log(total + jnp.finfo(total.dtype).tiny) + peak.sum((0, 1))
