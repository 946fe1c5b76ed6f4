"""Commands and their flags."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import jax
import platformdirs
import typer

from jaxirt.cli.analysis import RESULTS, analyse, refuse_overwriting
from jaxirt.data.examples import simulated_depression_scale
from jaxirt.data.files import read
from jaxirt.data.notices import FitWarning
from jaxirt.data.responses import Responses

app = typer.Typer(
    help="Turn questionnaire and test answers into scores.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Out = Annotated[Path, typer.Option(help="Folder for the results.", show_default=False)]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results there.")]
List = list[str] | None


@app.command()
def analyze(
    file: Annotated[Path, typer.Argument(help="CSV file: a header, then a row per person.")],
    out: Out,
    items: Annotated[List, typer.Option(help="Item columns, as N1,N2,N3. Default: all.")] = None,
    id: Annotated[str | None, typer.Option(help="Column that identifies people.")] = None,
    group: Annotated[str | None, typer.Option(help="Column of group labels.")] = None,
    frequency: Annotated[str | None, typer.Option(help="Column of people per row.")] = None,
    weights: Annotated[str | None, typer.Option(help="Column of sampling weights.")] = None,
    missing: Annotated[List, typer.Option(help="Codes of missing answers, as -99,9.")] = None,
    categories: Annotated[List, typer.Option(help="Codes from lowest to highest.")] = None,
    reverse: Annotated[List, typer.Option(help="Reverse-keyed items.")] = None,
    key: Annotated[List, typer.Option(help="Right answers, as q1=B,q2=D.")] = None,
    sep: Annotated[str, typer.Option(help="Character between columns.")] = ",",
    overwrite: Overwrite = False,
) -> None:
    """Fit the graded model and surprisal curves, and write items.csv and scores.csv."""
    with _session():
        refuse_overwriting(out, RESULTS, overwrite)
        if any(file.resolve() == (out / name).resolve() for name in RESULTS):
            raise ValueError(f"The results would replace the input, {file}. Choose another --out.")
        data = read(
            file,
            sep=sep,
            items=_split(items) or None,
            id=id,
            group=group,
            frequency=frequency,
            weights=weights,
            missing=_split(missing),
            categories=_split(categories) or None,
            reverse=_split(reverse),
            key={item: code for item, _, code in (entry.partition("=") for entry in _split(key))},
        )
        analyse(data, out)


@app.command()
def demo(out: Out = Path("results/demo"), overwrite: Overwrite = False) -> None:
    """Analyse a simulated depression scale like the PHQ-9."""
    with _session():
        refuse_overwriting(out, RESULTS, overwrite)
        typer.echo("SIMULATED DATA: a scale like the PHQ-9, with no real person's answers.\n")
        analyse(Responses(simulated_depression_scale()), out)


@contextlib.contextmanager
def _session() -> Iterator[None]:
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


def _split(values: List) -> list[str]:
    """A flag may be repeated, and each value may be a list with commas."""
    return [part.strip() for value in values or () for part in value.split(",")]
