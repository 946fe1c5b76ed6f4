"""Calling the core from the labelled layer."""

import functools
from collections.abc import Callable
from typing import Any, Literal, ParamSpec, TypeVar

import equinox as eqx
import jax
import numpy as np
from threadpoolctl import ThreadpoolController

P = ParamSpec("P")
T = TypeVar("T")
Precision = Literal["float64", "float32"]


def float64(function: Callable[P, T]) -> Callable[P, T]:
    """Run in double precision and with one BLAS thread, and restore both settings afterwards.

    XLA borrows SciPy's LAPACK, whose idle threads spin and would halve the speed of its own.
    """

    @functools.wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        threads = [(library, n) for library in _blas() if (n := library.num_threads) > 1]
        try:
            for library, _ in threads:
                library.set_num_threads(1)
            with jax.enable_x64(True):
                return function(*args, **kwargs)
        finally:
            for library, count in threads:
                library.set_num_threads(count)

    return wrapped


def compiled(function: Callable, jit: Callable = eqx.filter_jit) -> Callable[..., Any]:
    """Compile for double precision. Results are NumPy: JAX's would drop to float32 afterwards."""
    jitted = jit(function)
    return float64(lambda *args, **kwargs: jax.tree.map(_on_host, jitted(*args, **kwargs)))


def is_single(precision: Precision) -> bool:
    if precision not in ("float64", "float32"):
        raise ValueError(f'precision must be "float64" or "float32", not {precision!r}.')
    return precision == "float32"


def padded(points: np.ndarray) -> np.ndarray:
    """Repeat the last point up to a power of two, so that few lengths are ever compiled."""
    length = max(128, 1 << (len(points) - 1).bit_length())
    return points[np.minimum(np.arange(length), len(points) - 1)]


def _on_host(result: Any) -> Any:
    """What lies partly in other processes stays where it is."""
    here = getattr(result, "is_fully_addressable", True) or result.is_fully_replicated
    return np.asarray(result) if here else result


@functools.cache
def _blas() -> list:
    import scipy.linalg  # noqa: F401  (loads the library to be controlled)

    return ThreadpoolController().select(user_api="blas").lib_controllers
