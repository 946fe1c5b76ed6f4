"""Names for checkpoints, which stay the same between runs and change with what is studied."""

import dataclasses
import dis
import functools
import hashlib
import re
import types
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxirt.data.responses import Responses
from jaxirt.fitting.results import Fit


def fingerprint(value: Any) -> str:
    return hashlib.sha256(repr(_described(value, (), None)).encode()).hexdigest()[:16]


def rounded(values: Any) -> np.ndarray:
    """Without the last digits, which differ when a fit is repeated on other hardware."""
    return np.round(np.asarray(values, float), 6) + 0.0


def _described(value: Any, within: tuple, home: dict | None) -> Any:
    """A value in full, without memory addresses.

    A function is its code, its defaults and what it closes over. In the module of the outermost
    one, its `home`, the global variables that it reads count too.
    """
    if any(value is outer for outer in within):
        return "..."

    def each(*parts: Any, home: dict | None = home) -> list:
        return [_described(x, (*within, value), home) for x in parts]

    match value:
        case np.ndarray() if value.dtype.hasobject:
            return each(value.tolist())
        case jax.Array() if jax.numpy.issubdtype(value.dtype, jax.dtypes.prng_key):
            return each(jax.random.key_data(value))
        case np.ndarray() | jax.Array():
            return value.shape, hashlib.sha256(np.asarray(value).tobytes()).hexdigest()
        case pd.DataFrame() | pd.Series():
            return value.to_csv()
        case Fit():
            values, model = [x.value for x in value._report()], value.grouped
            return each(*map(rounded, [*values, model.mean, model.covariance]), value.coding.names)
        case Responses():
            columns = value.membership, value.frequency, value.weights
            return each(value.answers, value.codes, *columns)
        case Mapping():
            return each(*value.items())
        case list() | tuple() | pd.Index():
            return each(*value)
        case set() | frozenset():
            return sorted(map(repr, each(*value)))
        case functools.partial():
            return each(value.func, value.args, value.keywords)
        case types.MethodType():
            return each(value.__func__, value.__self__)
        case types.ModuleType():
            return value.__name__
        case type() | types.FunctionType() if str(value.__module__).startswith("jaxirt."):
            return value.__qualname__
        case type():
            methods = [x for x in vars(value).values() if isinstance(x, types.FunctionType)]
            return each(value.__qualname__, *(x.__code__ for x in methods))
        case types.FunctionType():
            home = value.__globals__ if home is None else home
            names = _globals_read(value.__code__) if value.__globals__ is home else ()
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults, read = (value.__defaults__, value.__kwdefaults__), list(map(home.get, names))
            return each(value.__code__, defaults, cells, read, home=home)
        case types.CodeType():
            return each(value.co_code, value.co_names, value.co_consts)
    plain = dataclasses.is_dataclass(value) or type(value).__repr__ is object.__repr__
    if plain and hasattr(value, "__dict__"):
        return each(type(value), vars(value))
    return re.sub(r" at 0x\w+", "", repr(value))


def _globals_read(code: types.CodeType) -> Iterator[str]:
    yield from (x.argval for x in dis.get_instructions(code) if x.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _globals_read(inner)
