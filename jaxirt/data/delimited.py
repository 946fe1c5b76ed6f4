"""Tables in text: parsing their cells, and refusing rows that would be misread."""

import io
import math
import re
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

SUMMARIES = re.compile(
    r"\s*(grand )?(totals?|sum|mean|average|median|m(in|ax)imum|gesamt|summe|mittelwert|moyenne)"
    r"( scores?)?\W*",
    re.IGNORECASE,
)
# Among fewer rows, one can be the sum of the others by chance.
FEWEST_SUMMED = 10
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
    for name in {names[0], *typed}:
        _refuse_summary(table[name])
    _refuse_totals(table)
    _refuse_means(table)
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


def _refuse_summary(labels: pd.Series) -> None:
    for cell in labels.tail(3):
        if isinstance(cell, str) and SUMMARIES.fullmatch(cell) and (labels == cell).sum() == 1:
            raise ValueError(f"The row {cell!r} at the end is a summary, not a person. Delete it.")


def _refuse_totals(table: pd.DataFrame) -> None:
    """A last row that holds the sums of its columns, whatever its label."""
    end = table.tail(3).select_dtypes("number").dropna(how="all")
    for row in end.index[end.index >= FEWEST_SUMMED]:
        cells = end.loc[row].dropna()
        above = (table[name].iloc[:row] for name in cells.index)
        # A person can equal the sum of a column that is nearly all zeros, but not exceed the rest.
        if (
            len(cells) > 1
            and all(
                math.isclose(cell, column.sum(), rel_tol=1e-3)
                for cell, column in zip(cells, above, strict=True)
            )
            and (cells > table[cells.index].iloc[:row].max()).sum() > 1
        ):
            raise ValueError(f"Row {row + 1} holds the totals of its columns. Delete it.")


def _refuse_means(table: pd.DataFrame) -> None:
    """A row near the end that brings the first fraction to most of its columns."""
    end = table.tail(8).select_dtypes("number")
    for row in end.index[end.index >= FEWEST_SUMMED]:
        cells = end.loc[row].dropna()
        broken, most = cells.index[cells % 1 > 0], max(2, len(cells) / 2)
        if len(broken) > most:
            if sum(not (table[name].iloc[:row] % 1).any() for name in broken) > most:
                raise ValueError(f"Row {row + 1} holds fractions, like a row of means. Delete it.")
            return
