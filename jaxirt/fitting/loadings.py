"""Slopes as factor loadings, and the same model on other factors."""

from typing import Any

import jax
import numpy as np
import scipy

from jaxirt import core
from jaxirt.core.families.links import LOGIT_SCALE
from jaxirt.core.rotation import METHODS
from jaxirt.data.codes import listing
from jaxirt.data.notices import notify
from jaxirt.fitting.programs import compiled

_rotate = compiled(core.rotate)


def slopes_of(report: list[core.Quantity], dims: int) -> np.ndarray:
    """The first group's, by item and factor; NaN for an item that has one for each option."""
    slope = np.full((report[0].value.shape[1], dims), np.nan)
    for quantity in report:
        # A family that keeps the default report gives its slopes no axis.
        by_factor = quantity.axis in ("dims", "") and quantity.value.shape[2] == dims
        if quantity.name == "slope" and by_factor:
            slope = np.where(quantity.exists[0], quantity.value[0], slope)
    return slope


def standardised(
    slope: np.ndarray, covariance: np.ndarray, probit: list[bool]
) -> tuple[np.ndarray, np.ndarray]:
    """Loadings, and each item's communality."""
    common = (slope @ covariance * slope).sum(1)
    total = common + np.where(probit, 1, LOGIT_SCALE**2)
    return slope * np.sqrt(np.diag(covariance) / total[:, None]), common / total


def to_simple_structure(
    loadings: np.ndarray, covariance: np.ndarray, method: str, *, normalize: bool
) -> np.ndarray:
    """The matrix that rotates the loadings. Oblique ones are first made orthogonal again."""
    if method not in METHODS:
        raise ValueError(f"A rotation must be one of {listing(METHODS)}, not {method!r}.")
    root = np.linalg.cholesky(covariance)
    matrix, converged = _rotate(loadings @ root, method, normalize=normalize)
    if not converged:
        notify(f"The {method} rotation has not converged.")
    return root @ matrix


def to_target(
    slope: np.ndarray, covariance: np.ndarray, target: np.ndarray, target_covariance: np.ndarray
) -> np.ndarray:
    """The matrix that gives the target's covariance, and slopes nearest to its finite ones.

    Between uncorrelated factors that is the orthogonal Procrustes problem.
    """
    both = np.isfinite(slope.sum(1) + target.sum(1))
    if len(target_covariance) != len(covariance) or both.sum() < len(covariance):
        raise ValueError("A target needs the same number of factors, and items in common.")
    root, target_root = np.linalg.cholesky([covariance, target_covariance])
    rotation = scipy.linalg.orthogonal_procrustes(slope[both] @ root, target[both] @ target_root)[0]
    return root @ rotation @ np.linalg.inv(target_root)


def turned(grouped: core.Model, matrix: np.ndarray) -> core.Model:
    """The model whose slopes are `slope @ matrix`, and whose probabilities are the same."""

    def turn(path: tuple, leaf: np.ndarray) -> np.ndarray:
        return leaf @ matrix if jax.tree_util.keystr(path[-1:], simple=True) == "slope" else leaf

    items, inverse = jax.tree.map_with_path(turn, grouped.items), np.linalg.inv(matrix)
    moments: Any = grouped.mean @ inverse.T, inverse @ grouped.covariance @ inverse.T
    return core.Model(items, *moments)
