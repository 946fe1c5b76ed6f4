"""Imports the large libraries before anything else does, with the garbage collector paused.

It would sweep their growing heap several times over, for a sixth of the time of importing. Its
settings end as they began, and a program that has imported JAX already is left alone.
"""

import gc
import importlib
import sys

if gc.isenabled() and "jax" not in sys.modules:
    gc.disable()
    try:
        for name in "jax", "equinox", "optax", "pandas":
            importlib.import_module(name)
        # This makes the new objects old without a sweep, but would thaw any that were frozen.
        if not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
    finally:
        gc.enable()
