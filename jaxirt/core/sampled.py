"""The integral over many factors, by importance-sampled quasi-Monte Carlo."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, UInt32

from jaxirt.core.linear import contract
from jaxirt.core.model import Model
from jaxirt.core.modes import joint_modes
from jaxirt.core.patterns import Chunk, Patterns
from jaxirt.core.quadrature import Rule

# The scale of the logistic proposal, in posterior standard deviations. Its tails are heavier than
# any posterior's, which keeps the importance weights bounded.
SPREAD = 0.65


class Sampled(Rule):
    """Points of each person's own, around their posterior mode. It belongs to one data set.

    Everyone has the same digital net under a different random digital shift, so errors are
    independent between people and mostly cancel.
    """

    net: UInt32[Array, "nodes dims"]
    shift: UInt32[Array, "chunks persons dims"]
    centre: Float[Array, "chunks persons dims"]
    root: Float[Array, "chunks persons dims dims"]

    @classmethod
    def adapted(
        cls, model: Model, data: Patterns, net: UInt32[Array, "nodes dims"], *, key: PRNGKeyArray
    ) -> Self:
        """Fit the proposals to a model. `net` holds 32-bit points, such as Sobol's."""
        theta, precision, _ = joint_modes(model, data, "map")
        identity = jnp.eye(net.shape[1], dtype=theta.dtype)[None]
        root = jnp.linalg.cholesky(jnp.linalg.inv(precision))
        root = jnp.where(jnp.isfinite(root).all((1, 2), keepdims=True), root, identity)
        shift = jax.random.bits(key, theta.shape, jnp.uint32)
        by_chunk = (x.reshape(*data.weights.shape, *x.shape[1:]) for x in (shift, theta, root))
        return cls(net, *by_chunk)

    def tables(self, model: Model, data: Patterns) -> Any:
        return model

    def points(
        self, chunk: Chunk
    ) -> tuple[Float[Array, "persons nodes dims"], Float[Array, "persons nodes"]]:
        """The points, and the log of the volume that each stands for."""
        shift, centre, root = (x[chunk.number] for x in (self.shift, self.centre, self.root))
        bits = self.net[None] ^ shift[:, None]
        low, high = (jnp.log((x.astype(centre.dtype) + 0.5) / 2.0**32) for x in (bits, ~bits))
        theta = centre[:, None] + SPREAD * contract("nde,nqe->nqd", root, low - high)
        stretch = jnp.log(SPREAD * jnp.diagonal(root, axis1=1, axis2=2)).sum(1, keepdims=True)
        return theta, stretch - (low + high).sum(2) - jnp.log(len(self.net))

    def log_joint(self, model: Model, chunk: Chunk) -> Float[Array, "persons nodes"]:
        theta, volume = self.points(chunk)
        likelihood = model.items.log_chosen(theta, chunk.answers).sum(0)
        return likelihood + model.log_density(theta) + volume

    def log_marginal(self, tables: Any, chunk: Chunk) -> Float[Array, " persons"]:
        return jax.nn.logsumexp(self.log_joint(tables, chunk), axis=1)

    def posterior(self, model: Model, chunk: Chunk) -> Float[Array, "persons nodes"]:
        return jax.nn.softmax(self.log_joint(model, chunk))

    def moments(self, model: Model, tables: Any, chunk: Chunk) -> Float[Array, "2 persons dims"]:
        theta, posterior = self.points(chunk)[0], self.posterior(model, chunk)
        return contract("mnqd,nq->mnd", jnp.stack([theta, theta**2]), posterior)
