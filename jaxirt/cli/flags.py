"""What every command shares: flags, and how trouble is shown."""

import contextlib
import csv
import gc
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import jax
import platformdirs
import typer

from jaxirt.data.notices import FitWarning
from jaxirt.fitting import traces

Out = Annotated[Path, typer.Option(help="Folder for the results.", show_default=False)]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results there.")]
List = list[str] | None
Text = str | None

File = Annotated[Path, typer.Argument(help="CSV, TSV, .xlsx, .sav, .dta or .parquet file.")]
Id = Annotated[Text, typer.Option(help="Column that identifies people.")]
Frequency = Annotated[Text, typer.Option(help="Column of people per row.")]
Weights = Annotated[Text, typer.Option(help="Column of sampling weights.")]
Categories = Annotated[List, typer.Option(help="Codes from lowest to highest.")]
Missing = Annotated[List, typer.Option(help="Codes of missing answers, as -99,9.")]
# How to read a file, where it leaves that open.
Sep = Annotated[
    Text,
    typer.Option(
        help="Character between columns. Default: a comma, semicolon or tab.",
        callback=lambda sep: "\t" if sep in ("tab", "\\t") else sep,
    ),
]
Decimal = Annotated[Text, typer.Option(help="Decimal mark, a point or a comma.")]
Encoding = Annotated[Text, typer.Option(help="Such as cp1252 or utf-16. Default: UTF-8.")]
Header = Annotated[int | None, typer.Option(help="Line of the column names, from 1; 0 for none.")]
Skip = Annotated[int | None, typer.Option(help="Rows between the header and the first person.")]
Sheet = Annotated[Text, typer.Option(help="Name of the workbook's sheet.")]

# Messages name the library's options, which are flags here.
_OPTION = re.compile(
    r"(?<= )(items?|id|response|group|frequency|weights|missing|categories|reverse|key|sep|decimal|"
    r'encoding|header|skip|sheet|shift)=(["\d]?)'
)


@contextlib.contextmanager
def plain_messages() -> Iterator[None]:
    """Keep compiled programs between runs, and turn warnings and errors into plain lines."""
    cache = os.environ.get("JAX_COMPILATION_CACHE_DIR") or platformdirs.user_cache_dir("jaxirt")
    jax.config.update("jax_compilation_cache_dir", cache)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # Tracing and drawing make many objects that live on, and that each collection would revisit.
    gc.set_threshold(100_000)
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
    return _OPTION.sub(lambda x: f"--{x[1]}" + f" {x[2]}" * bool(x[2]), str(message))


def split(values: List) -> list[str]:
    """A flag may be repeated, and each value may be a list with commas, quoted as in CSV."""
    lines = (line for value in values or () for line in value.splitlines())
    rows = csv.reader(lines, skipinitialspace=True)
    return [part.strip() for row in rows for part in row]
