"""Tables of indicators as numbers: at calibration and, read in the same way, for new rows."""

import dataclasses
import os
from collections.abc import Hashable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxirt.data.codes import as_code, code_values, declared_order, find_codes, listing, many
from jaxirt.data.columns import Columns, Table, columns_of, new_table
from jaxirt.data.files import open_new
from jaxirt.data.responses import Responses
from jaxirt.fitting.jpd.columns import Column

MAX_COLUMNS = 64
# A value that so many people have is nobody's own.
FEWEST_SHARING = 5


class Sample(NamedTuple):
    """Rows by columns, as `Column.read` gives them. `people` holds the ids and weights."""

    values: np.ndarray
    people: Responses

    @property
    def complete(self) -> np.ndarray:
        return ~np.isnan(self.values.sum(1))

    def weights(self) -> np.ndarray:
        """The weights of the complete rows, and zero for the others."""
        complete = self.complete
        return self.people.row_weights(complete) * complete


def read_sample(
    data: Any, options: dict, limit: float = MAX_COLUMNS
) -> tuple[list[Column], Sample]:
    """Calibration data. The options are those of `Responses`, but columns may be continuous."""
    if isinstance(data, Responses):
        if options:
            raise ValueError(f"The data are already read: give {listing(options)} to Responses.")
        _refuse_width(len(data.items), limit)
        cells, people = _cells(data), data
    else:
        cells, index = columns_of(data)
        roles = [options.get(role) for role in ("id", "group", "frequency", "weights")]
        items = options.get("items")
        _refuse_width(len(cells.keys() - {*roles} if items is None else many(items)), limit)
        # Emptied, the indicators pass through `Responses`, which checks the options and roles.
        empty = np.full(len(index), np.nan)
        blank = {name: column if name in roles else empty for name, column in cells.items()}
        people = Responses(Table(blank, index), **options)
    columns, values = zip(*(_read(name, cells[name], people) for name in people.items), strict=True)
    return list(columns), Sample(np.column_stack(values), people)


def read_rows(columns: Sequence[Column], data: Any, id: Hashable) -> tuple[np.ndarray, pd.Index]:
    """New rows and their ids. Columns are matched by name, and an array's by position."""
    names = [column.name for column in columns]
    if isinstance(data, str | os.PathLike):
        data = open_rows(columns, data, id)
    if isinstance(data, Responses):
        cells, ids = _cells(data), data.ids
        if odd := [c.name for c in columns if c.name in data.reverse and c.mirror is None]:
            raise ValueError(f"The data reverse {listing(odd)} and the model does not.")
    else:
        cells, ids = new_table(data, names)
        ids = pd.Index(cells[id], name=id) if id is not None and id in cells else ids
    if absent := [name for name in names if name not in cells]:
        raise ValueError(f"The data have no column {listing(absent)}, and a density needs all.")
    return np.column_stack([column.read(cells[column.name]) for column in columns]), ids


def open_rows(
    columns: Sequence[Column],
    path: str | os.PathLike,
    own_id: Hashable,
    *,
    id: Hashable = None,
    missing: Sequence = (),
    **reading: Any,
) -> pd.DataFrame:
    """A file's indicators, indexed by `id` or else the model's own. `missing` adds codes."""
    extra = tuple(map(as_code, missing))
    absent = {column.name: column.missing + extra for column in columns}
    codes = {column.name: list(column.codes or ()) for column in columns}
    own = {} if own_id is None else {"id": own_id}
    table, roles = open_new(path, absent, codes, own, {"id": id}, **reading)
    if roles.get("id") in table:
        table = table.set_index(roles["id"])
    table = table[[name for name in absent if name in table]]
    return table.mask(table.isin(extra))


def distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, and which of them each row is."""
    which = np.zeros(len(values), int)
    for column in values.T:
        positions, found = pd.factorize(column)
        which = pd.factorize(which * len(found) + positions)[0]
    rows = np.empty((which.max(initial=-1) + 1, values.shape[1]))
    rows[which] = values
    return rows, which


def _cells(data: Responses) -> Columns:
    codes = (pd.Index(list(data.codes[name]), tupleize_cols=False) for name in data.items)
    cells = map(pd.Categorical.from_codes, data.answers, codes, strict=True)
    return dict(zip(data.items, cells, strict=True))


def _read(name: Hashable, cells: Any, declared: Responses) -> tuple[Column, np.ndarray]:
    """A column as it is declared, and its values."""
    order = declared.categories.get(name, declared_order(cells))
    missing, codes = declared.missing.get(name, ()), None
    if order is not None:
        order = [code for code in order if code not in missing]
        codes = dict(zip(order, code_values(order), strict=True))
    if name in declared.key:
        order = order or find_codes(name, cells, categories=None, missing=missing, ordered=False)[2]
        codes = {code: int(code == declared.key[name]) for code in order}
    column = Column(name, missing, codes)
    values = column.read(cells)
    if name in declared.reverse and name not in declared.key and np.isfinite(values).any():
        numbers = list((codes or {}).values())
        mirror = float(min(numbers) + max(numbers)) if codes else _mirror(values, declared.counts())
        column = dataclasses.replace(column, mirror=mirror)
    return column, column.mirrored(values)


def _mirror(values: np.ndarray, counts: np.ndarray) -> float:
    """The sum of the two ends. A saved file holds no person's own measurement, so an end that few
    people share is rounded to the second digit of the span.
    """
    ends = np.nanmin(values), np.nanmax(values)
    unit = Decimal(1).scaleb(Decimal(float(np.ptp(ends))).adjusted() - 1)

    def public(end: float, rounding: str) -> Decimal:
        exact, shared = Decimal(f"{end:.15g}"), counts[values == end].sum() >= FEWEST_SHARING
        return exact if shared or ends[0] == ends[1] else exact.quantize(unit, rounding)

    # A pile at the top of whole numbers is a count's zeros. Anything else must stay positive.
    piled = counts @ (values == ends[1]) > counts @ np.isfinite(values) / 10
    low = public(ends[0], ROUND_FLOOR if piled and not np.nansum(values % 1) else ROUND_CEILING)
    return float(low + public(ends[1], ROUND_CEILING))


def _refuse_width(width: int, limit: float) -> None:
    if not 2 <= width <= limit:
        raise ValueError(
            f"At least two columns are needed and a joint density takes at most {MAX_COLUMNS}, but "
            f"there are {width:,}. Say which to use with items=."
        )
