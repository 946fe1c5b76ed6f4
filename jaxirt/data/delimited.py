"""Tables in text: parsing their cells, and refusing rows that would be misread."""

import io
import warnings
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxirt.data.codes import refuse_repeats
from jaxirt.data.layout import Row, Text, as_number, find_layout, lines, rows
from jaxirt.data.summaries import refuse_summaries

# R and pandas save their row labels under an empty name.
ROW_LABELS = "(column 1)"


def parse(
    text: Text,
    *,
    typed: Collection,
    blanks: Collection[str],
    path: Path | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    skip: int | None = None,
) -> pd.DataFrame:
    """The table in a UTF-8 text whose lines end in a newline. The columns `typed` stay text.

    `path` is a file with the same lines, which pandas can read on several cores.
    """
    if decimal not in (None, ".", ",") or (sep is not None and len(sep.encode()) != 1):
        raise ValueError('sep= must be one ASCII character, and decimal= "." or ",".')
    if min(header or 0, skip or 0) < 0:
        raise ValueError("header= and skip= cannot be negative.")
    sep, top, start, first = find_layout(text, blanks, sep, header, skip)
    beyond = Counter(tuple(row.cells[len(top.cells) :]) for row in first)
    if 2 * beyond[("",)] > len(first):
        # A separator ends the rows but not the header, which pandas must then not see.
        top, path = top._replace(cells=[*top.cells, ""]), None
    names = [name or f"(column {j + 1})" for j, name in enumerate(top.cells)]
    refuse_repeats(names)

    typed = {*typed, ROW_LABELS} & set(names)
    offset = sum(map(len, islice(lines(text), start)))
    # Passing over spaces slows pandas, and few files have any.
    spaced = text.find(b" ", offset) >= 0 or b' "' in text[:offset]
    dialect = plain = {"sep": sep, "skipinitialspace": spaced}
    if path is not None and start == top.line == 1:
        # Not `skiprows`, which has rules of its own for quotation marks.
        file, dialect = path, dialect | {"header": 0, "compression": None}
    else:
        file = io.BytesIO(text[offset:])
    usual = decimal or ("," if sep == ";" else ".")
    table = _cells(file, names, typed, blanks, decimal=usual, **dialect)
    if table is None or _has_short_rows(text, offset, table, sep):
        _refuse_ragged_rows(text, sep, start, top, first)
    if table is None:
        raise ValueError('A quotation mark (") opens a cell and is never closed.')
    floats, needed = list(table.select_dtypes(float)), set()
    marks = decimal or ("." if sep == "," else ".,")
    for name, dtype in table.dtypes.items():
        if name in typed:
            table[name] = table[name].str.strip()
        elif not pd.api.types.is_numeric_dtype(dtype):
            table[name], mark = _numbers(table[name], marks, blanks)
            needed.add(mark)
    if floats and needed - {usual, None}:
        # The usual mark is now in doubt, and "1.200" may be twelve hundred.
        written: Any = _cells(io.BytesIO(text[offset:]), names, names, blanks, **plain)
        for name in floats:
            _numbers(written[name], marks, blanks)
    refuse_summaries(table, {names[0], *typed})
    # A separator at the end of every line is no column.
    unnamed = [name for name, cell in zip(names, top.cells, strict=True) if not cell]
    return table.drop(columns=[name for name in unnamed if table[name].isna().all()])


def _cells(
    file: io.BytesIO | Path, names: list, typed: Collection, blanks: Collection[str], **dialect: Any
) -> pd.DataFrame | None:
    """None if the rows do not fit the names."""
    with warnings.catch_warnings():
        # Otherwise pandas drops the cells of a row that has more of them than the header.
        warnings.simplefilter("error", pd.errors.ParserWarning)
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        try:
            return pd.read_csv(
                file,
                **dialect,
                names=names,
                index_col=False,
                keep_default_na=False,
                na_values={name: [""] if name in typed else ["", *blanks] for name in names},
                dtype=dict.fromkeys(typed, str),
            )
        except pd.errors.ParserError, pd.errors.ParserWarning:
            return None


def _has_short_rows(raw: Text, offset: int, table: pd.DataFrame, sep: str) -> bool:
    """pandas pads a short row, whose answers may then stand under the wrong items."""
    if not table.iloc[:, -1].isna().any():
        return False
    if raw.find(b'"', offset) >= 0:
        # Every other piece lies outside quotation marks.
        raw, offset = b"".join(raw[offset:].split(b'"')[::2]), 0
    view = np.frombuffer(raw, np.uint8, offset=offset)
    pieces = np.array_split(view, 1 + len(view) // 2**18)
    count = sum(np.count_nonzero(piece == ord(sep)) for piece in pieces)
    return count != (table.shape[1] - 1) * len(table)


def _refuse_ragged_rows(text: Text, sep: str, start: int, top: Row, first: list[Row]) -> None:
    """Unnamed columns at the end may be absent from all the rows, but not from just some."""
    width = len(top.cells)
    named = max(j + 1 for j, name in enumerate(top.cells) if name or not j)
    widths = Counter(len(row.cells) for row in first if named <= len(row.cells) <= width)
    usual = max(widths, key=lambda n: (widths[n], n == width), default=width)
    for row in rows(text, sep):
        if row.line > start and len(row.cells) != usual:
            others = f"the header {width}" if usual == width == named else f"other lines {usual}"
            raise ValueError(
                f"Line {row.line}, which starts {row.filled[0][:40]!r}, has {len(row.cells)} "
                f"cells, and {others}. A missing answer needs an empty cell of its own, and notes "
                "must go. If the header is another line, give it as header=."
            )


def _numbers(column: pd.Series, marks: str, blanks: Collection[str]) -> tuple[pd.Series, Any]:
    """Strip a column's text, and read the numbers in it by the decimal mark that suits most.

    That mark is returned too, or None if either would do.
    """
    positions, values = pd.factorize(column)
    cells = [x.strip() if isinstance(x, str) else x for x in values.tolist()]
    cells = [np.nan if x == "" or x in blanks else x for x in cells]
    readings = [[as_number(cell, mark) for cell in cells] for mark in marks]
    words = [sum(isinstance(cell, str) for cell in reading) for reading in readings]
    if words[0] == words[-1]:
        for cell, one, other in zip(cells, readings[0], readings[-1], strict=True):
            if isinstance(cell, str) and one != other:
                raise ValueError(
                    f"Column {column.name!r} holds {cell!r}, which is {one!r} with a decimal point "
                    f'and {other!r} with a decimal comma. Give decimal="." or decimal=",".'
                )
    best = np.array([*readings[np.argmin(words)], np.nan], object if min(words) else float)
    mark = None if words[0] == words[-1] else marks[np.argmin(words)]
    return pd.Series(best[positions], column.index), mark
