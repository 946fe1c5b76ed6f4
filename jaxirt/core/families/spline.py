"""Surprisal curves whose logits are B-splines."""

from statistics import NormalDist
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from jaxtyping import Array, Bool, Float

from jaxirt.core.bspline import Basis
from jaxirt.core.derivatives import derivatives
from jaxirt.core.items import Items, Quantity, log_softmax
from jaxirt.core.linear import contract


class Spline(Items):
    """Logits `basis(index) @ logit_coefficients()`, on a trait that is the index itself, 0 to 100.

    The coefficients sum to zero over an item's options, so they are held as orthonormal Helmert
    contrasts. The first m of those involve the first m + 1 options alone, whatever the padding.
    """

    contrast: Float[Array, "items steps basis"]
    mask: Bool[Array, "items options"]
    basis: Basis

    @classmethod
    def from_logit_coefficients(
        cls,
        coefficients: Float[Array, "items basis options"],
        mask: Bool[Array, "items options"],
        order: int,
    ) -> Self:
        contrast = contract("jbk,sk->jsb", coefficients, _helmert(mask, coefficients.dtype))
        return cls(contrast * mask[:, 1:, None], mask, Basis(coefficients.shape[1], order))

    def logit_coefficients(self) -> Float[Array, "items basis options"]:
        contrast = self.contrast * self.mask[:, 1:, None]
        return contract("jsb,sk->jbk", contrast, _helmert(self.mask, contrast.dtype))

    def logits(self, index: Float[Array, " nodes"]) -> Float[Array, "items options nodes"]:
        return contract("jbk,qb->jkq", self.logit_coefficients(), self.basis(index))

    def log_probabilities(
        self, theta: Float[Array, "nodes dims"]
    ) -> Float[Array, "items options nodes"]:
        return log_softmax(self.logits(theta[:, 0]), self.mask)

    def used(self) -> Bool[Array, "items width"]:
        return jnp.repeat(self.mask[:, 1:], self.basis.size, axis=1)

    def report(self) -> list[Quantity]:
        values = self.logit_coefficients().mT.reshape(len(self.mask), -1)
        return [Quantity("spline", "basis", values, jnp.repeat(self.mask, self.basis.size, axis=1))]


class Bent(Items):
    """Parametric curves of a normal trait, bent by adding a spline to their logits.

    The spline's argument is `100 Phi(theta / 2)`. That is nearly linear in theta where people are,
    and levels off smoothly beyond them, where the parametric curves take over.
    """

    base: Items
    bend: Spline
    mask: Bool[Array, "items options"]

    def log_probabilities(
        self, theta: Float[Array, "nodes dims"]
    ) -> Float[Array, "items options nodes"]:
        logits = self.base.log_probabilities(theta) + self.bend.logits(_squash(theta[:, 0]))
        return log_softmax(logits, self.mask)

    def used(self) -> Bool[Array, "items width"]:
        return jnp.concatenate([self.base.used(), self.bend.used()], axis=1)

    def report(self) -> list[Quantity]:
        return self.base.report() + self.bend.report()


def bend_roughness(basis: Basis) -> Float[Array, "basis basis"]:
    """The quadratic form of the integral of `f''^2 + (0.1 + (theta / 2.5)^6) f^2`, for a bend f.

    The second term leaves no bend unpenalised, so a heavy penalty gives back the base model. Its
    growth keeps the tails, where few people are, from folding back to suit odd response styles.
    """
    theta = jnp.linspace(-8, 8, 641)
    value, _, curvature = derivatives(lambda x: basis(_squash(x)).T, theta, 2)
    value *= jnp.sqrt(0.1 + (theta / 2.5) ** 6)[None]
    both = jnp.concatenate([curvature, value], axis=1)
    return contract("aq,bq->ab", both, both) * (theta[1] - theta[0])


def bend_knots(basis: Basis) -> tuple[float, ...]:
    """The values of theta at a bend's inner knots."""
    return tuple(2 * NormalDist().inv_cdf(knot / 100) for knot in basis.breaks()[1:-1])


def _squash(theta: Array) -> Array:
    return 100 * ndtr(theta / 2)


def _helmert(mask: Array, dtype: np.dtype) -> np.ndarray:
    step, option = np.arange(1, mask.shape[1])[:, None], np.arange(mask.shape[1])
    return (((option == step) * step - (option < step)) / np.sqrt(step * (step + 1))).astype(dtype)
