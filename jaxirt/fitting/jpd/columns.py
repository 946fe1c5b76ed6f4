"""Indicators as numbers: at calibration and, read in the same way, for new rows."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxirt.data.codes import BLANKS, as_code, is_number, listing, many, unknown_code
from jaxirt.data.responses import Responses, columns_of

MAX_COLUMNS = 64
COUNTS = ("poisson", "negbin", "pig", "zip", "zinb")
LEVELLED = ("bernoulli", "ordinal")
# Beyond this, sums of squares overflow.
LARGEST = 1e100


@dataclasses.dataclass(frozen=True)
class Column:
    """How an indicator is read and modelled.

    `codes` gives the number of each declared code. A reversed value is `mirror` less the value.
    `levels` are the values of a binary or ordinal column. A `logged` one predicts as `log1p`.
    """

    name: Hashable
    missing: tuple = ()
    codes: dict | None = None
    mirror: float | None = None
    family: str = "gaussian"
    link: str = "identity"
    shift: float = 0.0
    levels: tuple[float, ...] = ()
    logged: bool = False

    def read(self, cells: Any) -> np.ndarray:
        """Numbers, reversed but not yet shifted, with NaN where missing."""
        cells = pd.Series(cells)
        if self.codes is None and cells.dtype.kind in "iufb":
            values = cells.to_numpy(float, na_value=np.nan)
            values = np.where(np.isin(values, [*filter(is_number, self.missing)]), np.nan, values)
        else:
            positions, found = pd.factorize(cells)
            numbers = [self._number(as_code(x), positions, k) for k, x in enumerate(found.tolist())]
            values = np.array([*numbers, np.nan])[positions]
        self._refuse(np.abs(values) > LARGEST, values, "which is too large to be a measurement")
        return values if self.mirror is None else self.mirror - values

    def possible(self, values: np.ndarray) -> np.ndarray:
        """Which values, as `read` gives them, the family can produce."""
        if self.family in COUNTS:
            return (values >= 0) & (values == values.round())
        if self.levels:
            return np.isin(values, self.levels)
        return values + self.shift > (0 if self.family == "gamma" else -np.inf)

    def check(self, values: np.ndarray) -> None:
        if not (bad := ~np.isnan(values) & ~self.possible(values)).any():
            return
        why = "a count is a whole number of zero or more"
        if self.family == "gamma":
            why = "Gamma needs positive values. Give a shift= or choose another family"
        elif self.levels:
            why = f"the model knows only {listing(self.decode(np.array(self.levels)).tolist())}"
        typed = values if self.mirror is None else self.mirror - values
        self._refuse(bad, typed, f"but {why}. If it marks a missing answer, list it in missing=")

    def decode(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `read`."""
        values = values if self.mirror is None else self.mirror - values
        if self.codes is not None:
            return pd.Series(values).map({x: code for code, x in self.codes.items()}).to_numpy()
        if self.levels and not all(float(x).is_integer() for x in (*self.levels, self.mirror or 0)):
            return values
        return values.astype(int) if self.family in COUNTS + LEVELLED else values

    def _number(self, code: Any, positions: np.ndarray, position: int) -> float:
        if code in self.missing or (code in BLANKS and code not in (self.codes or ())):
            return np.nan
        if is_number(code) if self.codes is None else code in self.codes:
            return code if self.codes is None else self.codes[code]
        row = int(np.argmax(positions == position)) + 1
        if self.codes is not None:
            raise unknown_code(self.name, code, row, self.codes)
        raise ValueError(
            f"Column {self.name!r} holds {code!r} in row {row}, which is not a number. If it is no "
            "indicator, name it with id= or leave it out of items=. If this marks a missing "
            "answer, list it in missing=. If answers are words, give their order in categories=."
        )

    def _refuse(self, bad: np.ndarray, values: np.ndarray, why: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            raise ValueError(f"Column {self.name!r} holds {values[row]:g} in row {row + 1}, {why}.")


class Sample(NamedTuple):
    """Rows by columns, as `Column.read` gives them. `people` holds the ids and weights."""

    values: np.ndarray
    people: Responses

    @property
    def complete(self) -> np.ndarray:
        return ~np.isnan(self.values.sum(1))

    def weights(self) -> np.ndarray:
        """Counts times sampling weights, scaled to add up to the people with complete rows."""
        counts, sampling = self.people.counts() * self.complete, self.people.weights
        if sampling is None:
            return counts
        return counts * sampling * (counts @ (sampling > 0)) / (counts @ sampling or 1)


def read_sample(
    data: Any, limit: float = MAX_COLUMNS, /, **options: Any
) -> tuple[list[Column], Sample]:
    """Calibration data. The options are those of `Responses`, but columns may be continuous."""
    if isinstance(data, Responses):
        if options:
            raise ValueError(f"The data are already read: give {listing(options)} to Responses.")
        _refuse_width(len(data.items), limit)
        cells, declared = _cells(data), data
    else:
        cells, index = columns_of(data)
        roles = [options.get(role) for role in ("id", "group", "frequency", "weights")]
        items = options.get("items")
        _refuse_width(len(cells.keys() - {*roles} if items is None else many(items)), limit)
        # Emptied, the indicators pass through `Responses`, which checks the options and roles.
        blank = {
            name: x if name in roles else np.full(len(index), np.nan) for name, x in cells.items()
        }
        declared = Responses(pd.DataFrame(blank, index), **options)
    columns = [_declare(name, cells[name], declared) for name in declared.items]
    values = np.column_stack([column.read(cells[column.name]) for column in columns])
    for j, column in enumerate(columns):
        if (
            column.name in declared.reverse
            and column.name not in declared.key
            and np.isfinite(values[:, j]).any()
        ):
            ends = list((column.codes or {}).values()) or values[:, j]
            columns[j] = dataclasses.replace(column, mirror=np.nanmin(ends) + np.nanmax(ends))
            values[:, j] = columns[j].read(cells[column.name])
    return columns, Sample(values, declared)


def read_rows(columns: Sequence[Column], data: Any, id: Hashable) -> tuple[np.ndarray, pd.Index]:
    """New rows and their ids. Columns are matched by name, and an array's by position."""
    names = [column.name for column in columns]
    if isinstance(data, pd.Series | dict) and all(map(pd.api.types.is_scalar, dict(data).values())):
        data = pd.DataFrame([data])
    if isinstance(data, Responses):
        cells, ids = _cells(data), data.ids
        if odd := [c.name for c in columns if c.name in data.reverse and c.mirror is None]:
            raise ValueError(f"The data reverse {listing(odd)} and the model does not.")
    else:
        cells, ids = columns_of(data)
        if not hasattr(data, "columns") and not isinstance(data, dict):
            if len(cells) != len(names):
                raise ValueError(f"The array has {len(cells)} columns, and the model {len(names)}.")
            cells = dict(zip(names, cells.values(), strict=True))
        ids = pd.Index(cells[id], name=id) if id is not None and id in cells else ids
    if absent := [name for name in names if name not in cells]:
        raise ValueError(f"The data have no column {listing(absent)}, and a density needs all.")
    return np.column_stack([column.read(cells[column.name]) for column in columns]), ids


def distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, and which of them each row is."""
    which = np.zeros(len(values), int)
    for column in values.T:
        positions, found = pd.factorize(column)
        which = pd.factorize(which * len(found) + positions)[0]
    rows = np.empty((which.max(initial=-1) + 1, values.shape[1]))
    rows[which] = values
    return rows, which


def _cells(data: Responses) -> dict:
    codes = (np.array([*data.codes[name], None], object) for name in data.items)
    return {name: x[row] for name, x, row in zip(data.items, codes, data.answers, strict=True)}


def _declare(name: Hashable, cells: Any, declared: Responses) -> Column:
    order, missing = declared.categories.get(name), declared.missing.get(name, ())
    if order is None and isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.ordered:
        order = tuple(map(as_code, cells.dtype.categories))
    if name in declared.key:
        found = order or map(as_code, pd.factorize(cells)[1].tolist())
        options = (code for code in found if code not in missing and code not in BLANKS)
        return Column(name, missing, {code: int(code == declared.key[name]) for code in options})
    if order is None:
        return Column(name, missing)
    order = [code for code in order if code not in missing]
    rising = all(map(is_number, order)) and bool((np.diff(np.array(order, float)) > 0).all())
    return Column(name, missing, {code: code if rising else k for k, code in enumerate(order)})


def _refuse_width(width: int, limit: float) -> None:
    if not 2 <= width <= limit:
        raise ValueError(
            f"At least two columns are needed and a joint density takes at most {MAX_COLUMNS}, but "
            f"there are {width:,}. Say which to use with items=."
        )
