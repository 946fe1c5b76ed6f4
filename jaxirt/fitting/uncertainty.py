"""The covariance of the estimates, and which of them have none."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.blocks import Blocks
from jaxirt.core.model import by_group
from jaxirt.fitting.precision import float64

# A direction is lost if its information is below this share of what the optimiser's metric expects.
# Unlike a raw eigenvalue, that share does not shrink with long tests or rare options.
SINGULAR = 2e-3
# The variance that stands for "unknown": NaN would spread through every product.
UNKNOWN = 1e30
# Past so many parameters, their whole covariance matrix is never formed.
MAX_COVARIANCE = 6000


class ByItem:
    """A block-diagonal covariance, indexed like the matrix that it stands for."""

    def __init__(self, blocks: Blocks, size: int) -> None:
        self.values = np.concatenate([blocks.values, np.zeros_like(blocks.values[:1])])
        self.home, self.place = np.full(size, -1), np.zeros(size, int)
        owned = np.nonzero(np.asarray(blocks.index) >= 0)
        self.home[blocks.index[owned]], self.place[blocks.index[owned]] = owned

    def __getitem__(self, where: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        row, column = where
        own = self.values[self.home[row], self.place[row], self.place[column]]
        return own * (self.home[row] == self.home[column])


class Uncertainty(NamedTuple):
    covariance: Any
    lost: np.ndarray


def invert(
    hessian: np.ndarray, meat: np.ndarray | None, whitener: np.ndarray, limits: np.ndarray
) -> Uncertainty:
    """The inverse of the Hessian, or the sandwich, over the directions that have information.

    `limits` holds the largest believable standard error of each free parameter.
    """
    # On a small matrix, waiting for BLAS's other threads can take many times the arithmetic.
    return (float64(_invert) if len(limits) < 1000 else _invert)(hessian, meat, whitener, limits)


def _invert(
    hessian: np.ndarray, meat: np.ndarray | None, whitener: np.ndarray, limits: np.ndarray
) -> Uncertainty:
    n_free = len(limits)
    free = np.s_[:n_free, :n_free]
    w = whitener[free]
    whitened, identity = np.nan_to_num(w @ hessian[free] @ w.T), np.eye(n_free)
    lost = np.zeros(len(hessian), bool)
    try:
        # A factor exists if no direction is lost, and costs far less than the eigenvalues.
        np.linalg.cholesky(whitened - SINGULAR * identity)
        inverse = np.linalg.inv(hessian[free])
    except np.linalg.LinAlgError:
        sizes, directions = np.linalg.eigh(whitened)
        directions, good = np.nan_to_num(w.T @ directions), sizes > SINGULAR
        inverse = directions[:, good] / sizes[good] @ directions[:, good].T
        # Lost are the parameters whose variance those directions would at least double.
        lost[:n_free] = (directions[:, ~good] ** 2).sum(1) >= SINGULAR * np.diagonal(inverse)
    lost[:n_free] |= np.diagonal(inverse) > limits**2
    covariance = np.zeros_like(hessian)
    covariance[free] = inverse if meat is None else inverse @ np.nan_to_num(meat[free]) @ inverse
    covariance[lost], covariance[:, lost] = 0, 0
    covariance[lost, lost] = UNKNOWN
    return Uncertainty(covariance, lost)


def invert_by_item(
    hessian: Blocks, meat: Blocks | None, limits: np.ndarray, size: int
) -> Uncertainty:
    """`invert` for each item's own block. An item with any lost direction is lost as a whole."""
    index, identity = np.asarray(hessian.index), np.eye(hessian.index.shape[1])
    used = (index >= 0)[..., None] & (index >= 0)[:, None]
    sizes, directions = np.linalg.eigh(np.where(used, np.nan_to_num(hessian.values), identity))
    inverse = directions / sizes.clip(min=1 / UNKNOWN)[:, None] @ directions.mT
    gone = (np.diagonal(inverse, axis1=1, axis2=2) > limits[index] ** 2) & (index >= 0)
    inverse = inverse if meat is None else inverse @ (np.asarray(meat.values) * used) @ inverse
    inverse[gone.any(1)] = UNKNOWN * identity
    lost = np.zeros(size, bool)
    lost[index[gone.any(1, keepdims=True) & (index >= 0)]] = True
    covariance = ByItem(hessian._replace(values=inverse), size)
    every = np.arange(size)
    return Uncertainty(
        covariance if size > MAX_COVARIANCE else covariance[every[:, None], every], lost
    )


def withheld(size: int) -> Uncertainty:
    """A covariance of zeros, which gives no standard errors and calls no parameter lost."""
    nothing: Any = np.full((1, 1), -1), np.zeros((1, 1, 1))
    return Uncertainty(ByItem(Blocks(*nothing), size), np.zeros(size, bool))


def rough_errors(whitener: Any) -> np.ndarray:
    """The standard errors that the optimiser's metric implies, or its blocks alone."""
    if isinstance(whitener, np.ndarray):
        return np.sqrt((whitener**2).sum(0))
    index, roots = whitener.roots
    rough = np.zeros(len(whitener.basis))
    rough[index[index >= 0]] = np.sqrt((roots**2).sum(1))[index >= 0]
    return rough


def report_slopes(model: core.Model) -> list[Array]:
    """Each reported value's derivatives by its own item's coefficients, with a group axis."""

    def slopes(items: core.Items) -> list[Array]:
        coefficients = items.coefficients()

        def values(change: Array) -> list[Array]:
            return [q.value for q in items.with_coefficients(coefficients + change[None]).report()]

        return jax.jacfwd(values)(jnp.zeros_like(coefficients[0]))

    return by_group(slopes, model.items)


def blocks_of(covariance: Any, index: np.ndarray) -> np.ndarray:
    """The covariance of the parameters along the last axis of `index`; zero for fixed ones."""
    row, column = index[..., None], index[..., None, :]
    return covariance[row, column] * ((row >= 0) & (column >= 0))


def delta_method(slopes: list[np.ndarray], index: np.ndarray, covariance: Any) -> list[np.ndarray]:
    """The reported values' standard errors. `index` is `ParameterMap.items`."""
    blocks = blocks_of(covariance, index)
    # However little a value depends on an unknown parameter, its error is unknown too.
    lost = np.diagonal(blocks, axis1=-2, axis2=-1)[..., None, :] >= UNKNOWN
    return [
        np.sqrt(np.abs((x @ blocks * x).sum(-1)) + UNKNOWN * ((x != 0) & lost).any(-1))
        for x in map(np.nan_to_num, slopes)
    ]


def known(errors: np.ndarray) -> np.ndarray:
    """Standard errors, with NaN for a fixed parameter's and for one that is unknown."""
    return np.where((errors > 0) & (errors < UNKNOWN**0.25), errors, np.nan)
