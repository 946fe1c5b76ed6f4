"""Keeping traced programs between runs of the command line.

JAX's own cache spares a second run the compiling but not the tracing, which then takes most time.
"""

import contextlib
import hashlib
import io
import pickle
import zlib
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import jax.export

from jaxirt.data.archive import replacing

_folders: list[Path] = []


@contextlib.contextmanager
def kept(cache: Path) -> Iterator[None]:
    """Keep traces in a folder that changes with the code behind them.

    A user's own item family has code that no key covers, so the library never turns this on.
    """
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    versions = [version(name) for name in ("jax", "jaxlib", "equinox", "optax")]
    _folders.append(cache / f"traced-{_digest(sources, versions, jax.default_backend())}")
    try:
        yield
    finally:
        _folders.pop()


def trace(run: Callable, arrays: list, function: Any, frame: Any) -> Any:
    """`run(arrays)` under `jit`. It must be `function`, with the static arguments `frame`."""
    if not _folders:
        return run(arrays)
    name = function.__module__, function.__qualname__, function.__code__.co_firstlineno
    path = _folders[-1] / _digest(name, frame, [repr(jax.typeof(x)) for x in arrays])
    # zlib's checksum keeps a damaged program from being run.
    with contextlib.suppress(OSError, zlib.error):
        program, results = pickle.loads(zlib.decompress(path.read_bytes()))
        return _call(program, results, arrays)
    outline = []

    def flat(arrays: list) -> list:
        # Equinox's modules can be pickled, though not their tree structures.
        outline.append(jax.tree.map(lambda _: ..., results := run(arrays)))
        return jax.tree.leaves(results)

    program = jax.export.export(jax.jit(flat))(arrays).serialize()
    # A cache that cannot be written is no fault.
    with contextlib.suppress(OSError, ValueError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes(zlib.compress(pickle.dumps((program, outline[0])), 1))
    return _call(program, outline[0], arrays)


def _call(program: bytearray, outline: Any, arrays: list) -> Any:
    return jax.tree.structure(outline).unflatten(jax.export.deserialize(program).call(arrays))


def _digest(*values: Any) -> str:
    pickler = pickle.Pickler(content := io.BytesIO())
    # Without its memo, pickle gives equal bytes for equal values.
    pickler.fast = True
    pickler.dump(values)
    return hashlib.sha256(content.getvalue()).hexdigest()[:32]
