"""Where the table is in a text: its separator, its header and its first person."""

import csv
import mmap
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from jaxirt.data.codes import as_code, is_number

Text = bytes | mmap.mmap
SEPARATORS = "\t;,|"
# The layout is judged from this many rows at the top.
HEAD = 100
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


class Layout(NamedTuple):
    """`top` names the columns. People follow the line `start`, and `first` are the first few."""

    sep: str
    top: Row
    start: int
    first: list[Row]


def find_layout(
    text: Text, blanks: Collection[str], sep: str | None, header: int | None, skip: int | None
) -> Layout:
    """Settle what the options of `read_table` leave open, or refuse what is ambiguous."""
    sep = sep or max(SEPARATORS, key=lambda candidate: _evenness(text, candidate))
    head = list(islice(rows(text, sep), HEAD + (header or 0) + (skip or 0)))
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
    return Layout(sep, top, start, [row for row in head if row.line > start])


def as_number(cell: Any, mark: str) -> Any:
    """The number that a cell holds under this decimal mark, or else the cell."""
    if isinstance(cell, str) and NUMBERS[mark].fullmatch(text := cell.replace("\u2212", "-")):
        code = as_code(re.sub(rf"[^-+\deE{mark}]", "", text).replace(mark, "."))
        return code if is_number(code) else cell
    return cell


def lines(text: Text) -> Iterator[bytes]:
    return (line[0] for line in re.finditer(rb".*\n|.+", text))


def rows(text: Text, sep: str) -> Iterator[Row]:
    """The rows that hold anything."""
    return (row for row in _all_rows(text, sep) if row.filled)


def _all_rows(text: Text, sep: str) -> Iterator[Row]:
    reader = csv.reader(map(bytes.decode, lines(text)), delimiter=sep, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            yield Row(reader.line_num, cells, [cell for cell in cells if cell])
    except csv.Error:
        return


def _evenness(text: Text, sep: str) -> int:
    """How many of the first rows this separator cuts into the same number of cells."""
    widths = Counter(len(row.cells) for row in islice(rows(text, sep), HEAD))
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
    return any(is_number(as_number(cell, mark)) for mark in NUMBERS)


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
