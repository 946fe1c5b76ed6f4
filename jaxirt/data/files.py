"""Reading answers from files, and writing results to them."""

import csv
import io
import os
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from jaxirt.data.codes import as_code, is_number
from jaxirt.data.responses import Responses, refuse_repeats


def read(path: str | os.PathLike, *, sep: str = ",", **options: Any) -> Responses:
    """Read a UTF-8 CSV file with a header row, a row per person and a column per item.

    `sep` separates the columns. The other options are those of `Responses`. Ids stay as typed.
    Messages count rows from 1, after the header.
    """
    return Responses(read_table(path, id=options.get("id"), sep=sep), **options)


def read_table(path: str | os.PathLike, *, id: Any = None, sep: str = ",") -> pd.DataFrame:
    """A file as a plain table. Numbers are numbers, and the column `id` stays as typed."""
    # Only an empty cell is missing at this stage: `Responses` decides about "NA" and "None".
    settings: dict[str, Any] = {"sep": sep, "keep_default_na": False, "skipinitialspace": True}
    try:
        first = pd.read_csv(path, header=None, nrows=1, dtype=str, **settings).iloc[0]
        names = [name.strip() or f"(column {j + 1})" for j, name in enumerate(first)]
        numbers = [float(name) for name in names if is_number(as_code(name))]
        if len(numbers) == len(names) and numbers != sorted(set(numbers)):
            raise ValueError(f"The first line of {path} holds answers. It must name the columns.")
        refuse_repeats(names)
        if len(names) == 1:
            raise ValueError(
                f"The first line of {path}, {names[0][:60]!r}, has no {sep!r}. It must name the "
                "columns. If another character separates them, give it as sep=."
            )
        with warnings.catch_warnings():
            # Otherwise pandas drops the cells of a row that has more of them than the header.
            warnings.simplefilter("error", pd.errors.ParserWarning)
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            table = pd.read_csv(
                path,
                header=0,
                names=names,
                index_col=False,
                na_values={name: [""] for name in names if name != id},
                dtype={id: str},
                **settings,
            )
    except pd.errors.EmptyDataError:
        raise ValueError(f"The table is empty: {path} holds nothing.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise ValueError(f"The rows of {path} do not match its header: {error}") from None
    if table.iloc[:, -1].isna().any():
        _refuse_short_rows(path, sep, len(names), len(table))
    # A separator at the end of every line is no column.
    blank = [
        n for n, typed in zip(names, first, strict=True) if not typed and table[n].isna().all()
    ]
    return table.drop(columns=blank)


def _refuse_short_rows(path: str | os.PathLike, sep: str, width: int, n_rows: int) -> None:
    """pandas pads a short row, whose answers may then stand under the wrong items."""
    text = Path(path).read_text("utf-8-sig")
    if '"' not in text and text.count(sep) == (width - 1) * (n_rows + 1):
        return
    lines = csv.reader(io.StringIO(text), delimiter=sep)
    for cells in lines:
        if len(cells) < width and "".join(cells).strip():
            raise ValueError(
                f"Line {lines.line_num} of {path} has {len(cells)} cells, and the header {width}. "
                "A missing answer needs an empty cell of its own."
            )


def write_csv(table: pd.DataFrame, path: str | os.PathLike) -> None:
    """Write a table, with an apostrophe before text that a spreadsheet would run as a formula."""

    def as_text(cell: Any) -> Any:
        risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{cell}" if risky else cell

    table = table.reset_index(allow_duplicates=True)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            table.isetitem(position, table.iloc[:, position].map(as_text).to_numpy())
    table.rename(columns=as_text).to_csv(path, index=False)
