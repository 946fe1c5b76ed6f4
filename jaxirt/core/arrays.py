"""The type of a field that the labelled layer may fill with NumPy, which keeps float64 as it is."""

from typing import TYPE_CHECKING

import jax
import numpy as np

if TYPE_CHECKING:
    # Inside a transformation, where the core's code runs, both are JAX arrays.
    AnyArray = jax.Array
else:
    AnyArray = jax.Array | np.ndarray
