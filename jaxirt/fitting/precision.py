"""The precision of the labelled layer."""

import functools
import sys
from collections.abc import Callable
from typing import Literal

import jax
import numpy as np
from threadpoolctl import ThreadpoolController

Precision = Literal["float64", "float32"]


class Portable:
    """Pickles its JAX arrays as NumPy's. JAX would bring them back in float32."""

    def __getstate__(self) -> dict:
        return jax.tree.map(lambda x: np.asarray(x) if isinstance(x, jax.Array) else x, vars(self))


def float64[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Run in double precision and with one BLAS thread, and restore both settings afterwards.

    Idle BLAS threads spin, and would halve the speed of XLA's own.
    """

    @functools.wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        libraries = _blas("scipy.linalg" in sys.modules)
        threads = [(library, n) for library in libraries if (n := library.num_threads) > 1]
        try:
            for library, _ in threads:
                library.set_num_threads(1)
            with jax.enable_x64(True):
                return function(*args, **kwargs)
        finally:
            for library, count in threads:
                library.set_num_threads(count)

    return wrapped


def is_single(precision: Precision) -> bool:
    if precision not in ("float64", "float32"):
        raise ValueError(f'precision must be "float64" or "float32", not {precision!r}.')
    return precision == "float32"


@functools.cache
def _blas(with_scipy: bool) -> list:
    """SciPy brings a second library, but is too slow to import for this alone."""
    if with_scipy:
        import scipy.linalg  # noqa: F401  (waits, if another thread is still loading it)
    return ThreadpoolController().select(user_api="blas").lib_controllers
