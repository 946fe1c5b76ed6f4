"""What every command shares: flags, and how trouble is shown."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import jax
import platformdirs
import typer

from jaxirt.data.notices import FitWarning

Out = Annotated[Path, typer.Option(help="Folder for the results.", show_default=False)]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results there.")]
List = list[str] | None


@contextlib.contextmanager
def plain_messages() -> Iterator[None]:
    """Keep compiled programs between runs, and turn warnings and errors into plain lines."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("jaxirt"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    said = set()

    def show(message: Warning | str, *_: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            typer.echo(f"Warning: {message}", err=True)

    with warnings.catch_warnings():
        warnings.simplefilter("always", FitWarning)
        warnings.showwarning = show
        try:
            yield
        except (ValueError, OSError) as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(1) from None


def split(values: List) -> list[str]:
    """A flag may be repeated, and each value may be a list with commas."""
    return [part.strip() for value in values or () for part in value.split(",")]
