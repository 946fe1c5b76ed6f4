"""Tables in text: finding the header and the separator, and refusing what is ambiguous."""

import csv
import io
import mmap
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxirt.data.codes import BLANKS, as_code, is_number, refuse_repeats

Text = bytes | mmap.mmap
SEPARATORS = "\t;,|"
# The layout is judged from this many rows at the top.
HEAD = 100
SUMMARIES = re.compile(r"\s*(grand )?(totals?|sum|mean|average)\W*", re.IGNORECASE)
# A number under each decimal mark; the other mark, or a hard space, may stand between thousands.
NUMBERS = {
    mark: re.compile(rf"[-+]?([1-9]\d{{0,2}}([{other}]\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, other in ((".", ",\xa0\u202f"), (",", ".\xa0\u202f"))
}


class Row(NamedTuple):
    """`line` is where the row ends, from 1. `filled` are its cells that are not empty."""

    line: int
    cells: list[str]
    filled: list[str]


def parse(
    text: Text,
    *,
    path: Path | None = None,
    typed: Collection = (),
    blanks: Collection[str] = BLANKS,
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
    sep = sep or max(SEPARATORS, key=lambda candidate: _evenness(text, candidate))
    head = list(islice(_rows(text, sep), HEAD + (header or 0) + (skip or 0)))
    if not head:
        raise ValueError("The table is empty.")
    top = _header(head, header)
    if skip is None:
        skipped = _extra_rows([row for row in head if row.line > top.line], blanks)
    else:
        # Empty rows count too, or a person would be skipped in the place of each.
        skipped = list(islice((row for row in _all_rows(text, sep) if row.line > top.line), skip))
    start = [top, *skipped][-1].line
    if skipped and start >= head[-1].line:
        raise ValueError(f"The table is empty after the {len(skipped)} rows that are skipped.")
    first = [row for row in head if row.line > start]
    beyond = Counter(tuple(row.cells[len(top.cells) :]) for row in first)
    if 2 * beyond[("",)] > len(first):
        # A separator ends the rows but not the header, which pandas must then not see.
        top, path = top._replace(cells=[*top.cells, ""]), None
    names = [name or f"(column {j + 1})" for j, name in enumerate(top.cells)]
    refuse_repeats(names)

    # R and pandas save their row labels under an empty name.
    typed = {*typed, "(column 1)"} & set(names)
    offset = sum(map(len, islice(_lines(text), start)))
    # Passing over spaces slows pandas, and few files have any.
    spaced = text.find(b" ", offset) >= 0 or b' "' in text[:offset]
    layout = {"sep": sep, "skipinitialspace": spaced}
    if path is not None and start == top.line == 1:
        # Not `skiprows`, which has rules of its own for quotation marks.
        file, layout = path, layout | {"header": 0, "compression": None}
    else:
        file = io.BytesIO(text[offset:])
    table = _cells(
        file, names, typed, blanks, decimal=decimal or ("," if sep == ";" else "."), **layout
    )
    if table is None or _has_short_rows(text, offset, table, sep):
        _refuse_ragged_rows(text, sep, start, top, first)
    if table is None:
        raise ValueError('A quotation mark (") opens a cell and is never closed.')
    for name, dtype in table.dtypes.items():
        if name in typed:
            table[name] = table[name].str.strip()
        elif not pd.api.types.is_numeric_dtype(dtype):
            marks = decimal or ("." if sep == "," else ".,")
            table[name] = _numbers(table[name], marks, blanks)
    for name in {names[0], *typed}:
        _refuse_summary(table[name])
    # A separator at the end of every line is no column.
    unnamed = [name for name, cell in zip(names, top.cells, strict=True) if not cell]
    return table.drop(columns=[name for name in unnamed if table[name].isna().all()])


def _lines(text: Text) -> Iterator[bytes]:
    return (line[0] for line in re.finditer(rb".*\n|.+", text))


def _rows(text: Text, sep: str) -> Iterator[Row]:
    """The rows that hold anything."""
    return (row for row in _all_rows(text, sep) if row.filled)


def _all_rows(text: Text, sep: str) -> Iterator[Row]:
    lines = map(bytes.decode, _lines(text))
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            yield Row(reader.line_num, cells, [cell for cell in cells if cell])
    except csv.Error:
        return


def _evenness(text: Text, sep: str) -> int:
    """How many of the first rows this separator cuts into the same number of cells."""
    widths = Counter(len(row.cells) for row in islice(_rows(text, sep), HEAD))
    return max((count for width, count in widths.items() if width > 1), default=0)


def _header(head: list[Row], line: int | None) -> Row:
    """The first row that is as wide as the data and mostly filled; titles and notes are not."""
    width = Counter(len(row.cells) for row in head[::-1]).most_common(1)[0][0]
    if line == 0:
        return Row(0, [f"item{j + 1}" for j in range(width)], [])
    if line is not None:
        if not (found := [row for row in head if row.line >= line]):
            raise ValueError(f"header= names line {line}, but the table ends before it.")
        return found[0]
    most = max(len(row.filled) for row in head)
    if max(len(row.cells) for row in head) == 1:
        raise ValueError(
            f"Line {head[0].line}, {head[0].cells[0][:60]!r}, has no comma, semicolon or tab. If "
            "another character separates the columns, give it as sep=."
        )
    wide = (n for n, r in enumerate(head) if len(r.cells) >= width and 2 * len(r.filled) > most)
    number = next(wide, 0)
    above = max(number - 1, 0)
    # Rising numbers can name columns, but not if the row above them could as well.
    numeric = 2 * sum(map(_is_numeric, head[number].filled)) > len(head[number].filled)
    for n in (above, number) if numeric else (number, above):
        if 2 * len(head[n].filled) > most and not _holds_answers(head[n], head[n + 1 :]):
            return head[n]
    raise ValueError(
        f"Line {head[number].line} seems to hold answers, not the names of the columns. Give the "
        "line of the names as header=, or header=0 if there is none."
    )


def _holds_answers(row: Row, below: list[Row]) -> bool:
    """Whether its cells recur further down, or are numbers that do not count up."""
    columns = zip_longest(*(other.cells for other in below))
    recurring = sum(bool(c) and c in rest for c, rest in zip(row.cells, columns, strict=False))
    numbers = [as_code(cell) for cell in row.filled if _is_numeric(cell)]
    disorderly = not all(map(is_number, numbers)) or numbers != sorted(set(numbers))  # pyright: ignore
    copied = any(other.cells == row.cells for other in below) and not numbers
    copied &= len(set(row.filled)) == len(row.filled)
    return 2 * max(recurring * (not copied), len(numbers) * disorderly) > len(row.filled)


def _is_numeric(cell: str) -> bool:
    return any(is_number(_number(cell, mark)) for mark in NUMBERS)


def _extra_rows(below: list[Row], blanks: Collection[str]) -> list[Row]:
    """The rows between the header and the data: known in a Qualtrics export, and else refused."""
    for number, row in enumerate(below[:2]):
        if any(cell.startswith('{"ImportId"') for cell in row.filled):
            return below[: number + 1]
    columns = list(zip_longest(*(row.cells for row in below), fillvalue=""))
    strange, judged = [], 0
    for first, *rest in columns:
        rest = [cell for cell in rest if cell and cell not in blanks]
        # Ids and free text say nothing: any of their cells is unlike the others.
        if rest and (
            all(map(_is_numeric, set(rest[1:] or rest))) or len(rest) > 4 * len(set(rest))
        ):
            judged += bool(first)
            if first and not (first in blanks or first in rest or _is_numeric(first)):
                strange.append(first)
    if len(strange) > max(1, judged / 2):
        raise ValueError(
            f"Line {below[0].line} holds text such as {strange[-1][:60]!r}, unlike the answers "
            "below it. Give the number of rows between the header and the first person as "
            "skip= (0 if this is a person), or the line of the columns' names as header=."
        )
    return []


def _cells(
    file: io.BytesIO | Path, names: list, typed: Collection, blanks: Collection[str], **layout: Any
) -> pd.DataFrame | None:
    """None if the rows do not fit the names."""
    with warnings.catch_warnings():
        # Otherwise pandas drops the cells of a row that has more of them than the header.
        warnings.simplefilter("error", pd.errors.ParserWarning)
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        try:
            return pd.read_csv(
                file,
                **layout,
                names=names,
                index_col=False,
                keep_default_na=False,
                na_values={name: [""] if name in typed else ["", *blanks] for name in names},
                dtype=dict.fromkeys(typed, str),
            )
        except (pd.errors.ParserError, pd.errors.ParserWarning):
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
    for row in _rows(text, sep):
        if row.line > start and len(row.cells) != usual:
            others = f"the header {width}" if usual == width == named else f"other lines {usual}"
            raise ValueError(
                f"Line {row.line}, which starts {row.filled[0][:40]!r}, has {len(row.cells)} "
                f"cells, and {others}. A missing answer needs an empty cell of its own, and notes "
                "must go. If the header is another line, give it as header=."
            )


def _numbers(column: pd.Series, marks: str, blanks: Collection[str]) -> pd.Series:
    """Strip a column's text, and read the numbers in it by the decimal mark that suits most."""
    positions, values = pd.factorize(column)
    cells = [x.strip() if isinstance(x, str) else x for x in values.tolist()]
    cells = [np.nan if x == "" or x in blanks else x for x in cells]
    readings = [[_number(cell, mark) for cell in cells] for mark in marks]
    words = [sum(isinstance(cell, str) for cell in reading) for reading in readings]
    if words[0] == words[-1]:
        for cell, one, other in zip(cells, readings[0], readings[-1], strict=True):
            if isinstance(cell, str) and one != other:
                raise ValueError(
                    f"Column {column.name!r} holds {cell!r}, which is {one!r} with a decimal point "
                    f'and {other!r} with a decimal comma. Give decimal="." or decimal=",".'
                )
    best = np.array([*readings[np.argmin(words)], np.nan], object if min(words) else float)
    return pd.Series(best[positions], column.index)


def _number(cell: Any, mark: str) -> Any:
    if isinstance(cell, str) and NUMBERS[mark].fullmatch(text := cell.replace("\u2212", "-")):
        code = as_code(re.sub(rf"[^-+\deE{mark}]", "", text).replace(mark, "."))
        return code if is_number(code) else cell
    return cell


def _refuse_summary(labels: pd.Series) -> None:
    for cell in labels.tail(3):
        if isinstance(cell, str) and SUMMARIES.fullmatch(cell) and (labels == cell).sum() == 1:
            raise ValueError(f"The row {cell!r} at the end is a summary, not a person. Delete it.")
