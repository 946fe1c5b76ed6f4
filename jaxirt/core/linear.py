"""Linear algebra that the core shares."""

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, ArrayLike, Float, Int

# Up to this size, a loop is about as fast as LAPACK, which on a CPU means importing SciPy.
MAX_LOOPED = 128


def contract(subscripts: str, *operands: ArrayLike) -> Array:
    """`einsum` at full precision: recent NVIDIA GPUs otherwise round float32 factors to TF32."""
    return jnp.einsum(subscripts, *operands, precision="highest")


def rows(array: ArrayLike, index: Int[ArrayLike, "..."]) -> Array:
    """`array[index]`, but a negative index gives the first row, which spares XLA some kernels."""
    return jnp.asarray(array).at[index].get(mode="clip", wrap_negative_indices=False)


def combine(
    weights: Float[Array, " rows"], matrix: Float[Array, "rows columns"]
) -> Float[Array, " columns"]:
    """`weights @ matrix`. XLA compiles it five times as fast when it is written as a sum."""
    return (weights[:, None] * matrix).sum(0)


def predictor(
    slope: Float[Array, "items dims"], theta: Float[Array, "nodes dims"]
) -> Float[Array, "items nodes"]:
    """`slope . theta`. For one factor, a plain product is quicker to compile."""
    return slope * theta.T if theta.shape[1] == 1 else contract("jd,qd->jq", slope, theta)


def whiten(metric: Float[Array, "size size"]) -> Float[Array, "size size"]:
    """The inverse Cholesky factor of a positive semidefinite matrix."""
    identity = jnp.eye(len(metric), dtype=metric.dtype)
    # The ridge carries padding, and directions about which the data say nothing.
    metric += identity * jnp.sqrt(jnp.finfo(metric.dtype).eps) * (1 + metric)
    if not 0 < len(metric) <= MAX_LOOPED or jax.default_backend() != "cpu":
        root = jax.lax.linalg.cholesky(metric, symmetrize_input=False)
        return solve_triangular(root, identity, lower=True)

    def add_row(k: Array, found: Array) -> Array:
        """Make axis k orthonormal to the rows so far, under the metric (Gram and Schmidt)."""
        overlap = contract("pq,q->p", found, metric[k])
        row = (jnp.arange(len(found)) == k) - contract("p,pq->q", overlap, found)
        row *= jax.lax.rsqrt(metric[k, k] - (overlap**2).sum())
        return jax.lax.dynamic_update_index_in_dim(found, row, k, 0)

    return jax.lax.fori_loop(0, len(metric), add_row, jnp.zeros_like(metric))
