"""What surrounds every command: kept programs, and trouble in plain lines."""

import atexit
import contextlib
import gc
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import jax
import platformdirs
import typer

from jaxirt.data.notices import FitWarning
from jaxirt.fitting import traces

# Messages name the library's options, which are flags here.
_OPTION = re.compile(
    r"(?<= )(items?|id|response|group|frequency|weights|missing|categories|reverse|key|sep|decimal|"
    r'encoding|header|skip|sheet|shift|link|orders)=(["\'\d]?)'
)


@contextlib.contextmanager
def running() -> Iterator[None]:
    """Keep compiled programs between runs, and turn warnings and errors into plain lines."""
    cache = os.environ.get("JAX_COMPILATION_CACHE_DIR") or platformdirs.user_cache_dir("jaxirt")
    jax.config.update("jax_compilation_cache_dir", cache)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # Tracing and drawing make many objects that live on, and that each collection would revisit.
    gc.set_threshold(100_000)
    # Every file is closed by then, so the collections at exit would only take time.
    atexit.register(gc.freeze)
    said = set()

    def show(message: Warning | str, *_: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            typer.echo(f"Warning: {_with_flags(message)}", err=True)

    with warnings.catch_warnings(), traces.kept(Path(cache)):
        warnings.simplefilter("always", FitWarning)
        # JAX compiles afresh where its cache is damaged or cannot be written.
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
        warnings.showwarning = show
        try:
            yield
        except BrokenPipeError:
            # The reader, such as `head`, has seen enough, and Typer exits quietly.
            raise
        except (ValueError, OSError, MemoryError) as error:
            typer.echo(f"Error: {_with_flags(error)}", err=True)
            raise typer.Exit(1) from None


def _with_flags(message: object) -> str:
    return _OPTION.sub(lambda x: f"--{x[1]} {x[2]}".rstrip(), str(message))
