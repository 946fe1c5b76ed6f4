"""The covariance of the estimates, and which of them have none."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

# A direction is lost if its information is below this share of what the optimiser's metric expects.
# Unlike a raw eigenvalue, that share does not shrink with long tests or rare options.
SINGULAR = 2e-3
# The variance that stands for "unknown": NaN would spread through every product.
UNKNOWN = 1e30


class Uncertainty(NamedTuple):
    covariance: np.ndarray
    lost: np.ndarray


def invert(
    hessian: np.ndarray, meat: np.ndarray | None, whitener: np.ndarray, limits: np.ndarray
) -> Uncertainty:
    """The inverse of the Hessian, or the sandwich, over the directions that have information.

    `limits` holds the largest believable standard error of each free parameter.
    """
    n_free = len(limits)
    free = np.s_[:n_free, :n_free]
    w = whitener[free]
    whitened, identity = np.nan_to_num(w @ hessian[free] @ w.T), np.eye(n_free)
    lost = np.zeros(len(hessian), bool)
    try:
        scipy.linalg.cholesky(whitened - SINGULAR * identity)
        inverse = w.T @ np.linalg.solve(whitened, w)
    except scipy.linalg.LinAlgError:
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


def known(errors: np.ndarray) -> np.ndarray:
    """Standard errors, with NaN for a fixed parameter's and for one that is unknown."""
    return np.where((errors > 0) & (errors < UNKNOWN**0.25), errors, np.nan)
