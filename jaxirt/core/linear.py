"""Products at full precision: recent NVIDIA GPUs otherwise round float32 factors to TF32."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike


def contract(subscripts: str, *operands: ArrayLike) -> Array:
    """`einsum` at the full precision of its operands."""
    return jnp.einsum(subscripts, *operands, precision="highest")
