"""Linear algebra that the core shares."""

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, ArrayLike, Float


def contract(subscripts: str, *operands: ArrayLike) -> Array:
    """`einsum` at full precision: recent NVIDIA GPUs otherwise round float32 factors to TF32."""
    return jnp.einsum(subscripts, *operands, precision="highest")


def whiten(metric: Float[Array, "size size"]) -> Float[Array, "size size"]:
    """The inverse Cholesky factor of a positive semidefinite matrix."""
    identity = jnp.eye(len(metric), dtype=metric.dtype)
    # The ridge carries padding, and directions about which the data say nothing.
    metric += identity * jnp.sqrt(jnp.finfo(metric.dtype).eps) * (1 + metric)
    root = jax.lax.linalg.cholesky(metric, symmetrize_input=False)
    return solve_triangular(root, identity, lower=True)
