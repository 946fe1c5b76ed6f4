"""Rotations of exploratory loadings."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxirt.core.linear import contract
from jaxirt.core.optimize import minimize

N_STARTS = 24


class Rotation(NamedTuple):
    """The rotated loadings are `loadings @ matrix`; the factors' correlations, `inv(M' M)`."""

    matrix: Float[Array, "dims dims"]
    converged: Bool[Array, ""]


# Each criterion is a function of the squared loadings, to be minimised.
ORTHOGONAL = {
    "varimax": lambda squares: -squares.var(0).sum() * len(squares),
    "quartimax": lambda squares: -(squares**2).sum(),
}
OBLIQUE = {
    "oblimin": lambda squares: (squares * (squares.sum(1, keepdims=True) - squares)).sum(),
    "geomin": lambda squares: jnp.exp(jnp.log(squares + 0.01).mean(1)).sum(),
}
METHODS = (*ORTHOGONAL, *OBLIQUE, "promax")


def rotate(
    loadings: Float[Array, "items dims"], method: str, *, normalize: bool = False
) -> Rotation:
    """The best of several starts. `normalize` is Kaiser's: every item gets the same length first.

    Oblimin has gamma 0, and geomin is oblique with epsilon 0.01. Promax fits the fourth powers of
    the normalised varimax loadings. Factors come in order of their sums of squared loadings, and
    point so that their loadings have a positive sum.
    """
    lengths = jnp.linalg.norm(loadings, axis=1, keepdims=True)
    unit = loadings / jnp.maximum(lengths, 1e-12)
    if method == "promax":
        matrix, converged = _search(unit, "varimax")
        varimax = _product(unit if normalize else loadings, matrix)
        matrix = _product(matrix, jnp.linalg.lstsq(varimax, varimax * jnp.abs(varimax) ** 3)[0])
        matrix *= jnp.linalg.norm(jnp.linalg.inv(matrix), axis=1)[None]
    else:
        matrix, converged = _search(unit if normalize else loadings, method)
    rotated = _product(loadings, matrix)
    matrix *= jnp.where(rotated.sum(0, keepdims=True) < 0, -1, 1)
    return Rotation(matrix[:, jnp.argsort(-(rotated**2).sum(0))], converged)


def _search(loadings: Array, method: str) -> tuple[Array, Array]:
    dims, criterion = loadings.shape[1], (ORTHOGONAL | OBLIQUE)[method]
    identity = jnp.eye(dims, dtype=loadings.dtype)

    def from_start(start: Array) -> tuple[Array, Array, Array]:
        def matrix(x: Array) -> Array:
            x = x.reshape(dims, dims)
            if method in ORTHOGONAL:
                # Cayley's transform of a skew matrix is a rotation.
                return _product(start, jnp.linalg.solve(identity + x - x.T, identity - x + x.T))
            axes = start + x
            return jnp.linalg.inv(axes / jnp.linalg.norm(axes, axis=0, keepdims=True)).T

        best = minimize(
            lambda x: criterion(_product(loadings, matrix(x)) ** 2),
            lambda _: (loadings**2).sum() * jnp.eye(dims**2, dtype=loadings.dtype),
            jnp.zeros(dims**2, loadings.dtype),
            tolerance=10 * float(jnp.finfo(loadings.dtype).eps),
            max_evaluations=2000,
        )
        return matrix(best.x), best.value, best.converged

    starts = jax.random.orthogonal(jax.random.key(0), dims, (N_STARTS,), loadings.dtype)
    matrices, values, converged = jax.vmap(from_start)(starts)
    best = jnp.argmin(jnp.where(converged, values, jnp.inf))
    return matrices[best], converged[best]


def _product(a: Array, b: Array) -> Array:
    return contract("ij,jk->ik", a, b)
