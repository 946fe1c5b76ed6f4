"""Writing a command's files."""

import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import typer

# The exit status when the files are written but a fit did not converge.
NOT_CONVERGED = 3
# By file name: a table, a function that writes the file, or None if this run makes none.
Results = dict[str, pd.DataFrame | Callable[[Path], object] | None]


def refuse_overwriting(out: Path, names: Iterable[str], overwrite: bool, *inputs: Path) -> None:
    """Earlier results give way only on request, and the `inputs` never."""
    if out.is_file():
        raise ValueError(f"{out} is a file. Give a folder as --out.")
    for path in filter(Path.exists, (out / name for name in names)):
        if not path.is_file():
            raise ValueError(f"{path} is a folder or a device. Choose another --out.")
        for file in inputs:
            if file.exists() and file.samefile(path):
                raise ValueError(f"The results would replace {file}. Choose another --out.")
        if not overwrite:
            raise ValueError(f"{path} exists. Choose another --out, or add --overwrite.")


def write_results(out: Path, results: Results) -> None:
    """Move the files into place only once all are written, so a failure leaves the old ones."""
    out.mkdir(parents=True, exist_ok=True)
    made = {name: result for name, result in results.items() if result is not None}
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        for name, result in made.items():
            if isinstance(result, pd.DataFrame):
                write_csv(result, Path(scratch, name))
            else:
                result(Path(scratch, name))
            if (out / name).exists():
                # Scores that were private stay so.
                shutil.copymode(out / name, Path(scratch, name))
        for name in made:
            Path(scratch, name).replace(out / name)
    # An earlier run's file would pass for this one's.
    for name in results.keys() - made.keys():
        (out / name).unlink(missing_ok=True)


def finish(out: Path, results: Results, *, converged: bool) -> None:
    """Say where the files are, and set the exit status."""
    paths = [str(out / name) for name, result in results.items() if result is not None]
    typer.echo(f"Results: {', '.join(paths)}")
    if not converged:
        raise typer.Exit(NOT_CONVERGED)


def write_csv(table: pd.DataFrame, path: Path | TextIO) -> None:
    """Write a table, with an apostrophe before text that a spreadsheet would run as a formula.

    Rows that have no id are numbered from 1, as in messages.
    """

    def as_text(cell: Any) -> Any:
        risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if risky else cell

    if table.index.names == [None]:
        table = table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
    table = table.reset_index(allow_duplicates=True)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = [as_text(cell) for cell in table.iloc[:, position].tolist()]
            table.isetitem(position, np.fromiter(cells, object, len(cells)))
    table.rename(columns=as_text).to_csv(path, index=False, lineterminator="\n")
