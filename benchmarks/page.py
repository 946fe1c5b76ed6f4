"""What every table of results shares."""

import importlib.metadata
import os
import platform

from benchmarks.timing import fresh_process


def begin():
    """Clear the environment, and say what the figures are measured on."""
    # These slow a current NumPy, and a cache would hide the first call's compilation.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "JAX_COMPILATION_CACHE_DIR"):
        os.environ.pop(variable, None)
    # Several processes are alive at once, and the first would otherwise take most of a GPU.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    installed = {x.name: x.version for x in importlib.metadata.distributions()}
    versions = [f"{name} {installed.get(name, 'absent')}" for name in ("jax", "mirt", "theta-irt")]
    with fresh_process() as pool:
        device = pool.submit(_device).result()
    print(f"{device}; {os.cpu_count()} cores, {platform.machine()};", end=" ")
    print(f"Python {platform.python_version()}, {', '.join(versions)}", end="\n\n")


def _device():
    import jax

    return f"{jax.device_count()} x {jax.devices()[0].device_kind}"


def line(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def times_as_fast(ratio):
    return f"{ratio:.{1 + (ratio < 1)}f}x"
