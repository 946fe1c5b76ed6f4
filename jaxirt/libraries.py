"""Imports the large libraries before anything else does, with the garbage collector paused.

It would sweep their growing heap several times over, for a sixth of the time of importing, where
one sweep at the end will do. A program that has imported JAX already is left alone.
"""

import gc
import importlib
import sys

if gc.isenabled() and "jax" not in sys.modules:
    gc.disable()
    try:
        for name in "jax", "equinox", "optax", "pandas":
            importlib.import_module(name)
    finally:
        gc.enable()
    gc.collect()
