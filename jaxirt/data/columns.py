"""Any kind of table in memory, as named columns."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from jaxirt.data.codes import refuse_repeats
from jaxirt.data.threads import mapper

Columns = dict[Hashable, Any]


class Table(NamedTuple):
    """Columns by name, and row labels."""

    cells: Columns
    ids: pd.Index


def columns_of(table: Any) -> Table:
    if isinstance(table, Table):
        return table
    if isinstance(table, Mapping):
        table = pd.DataFrame(table)
    if not hasattr(table, "columns"):
        array = _as_array(table)
        columns: Columns = {f"item{j + 1}": column for j, column in enumerate(_turned(array))}
        return Table(columns, pd.RangeIndex(len(array)))
    refuse_repeats(table.columns)
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame({name: _polars_column(table[name]) for name in table.columns})
    return Table(dict(table.items()), table.index)


def new_table(data: Any, items: Sequence) -> Table:
    """New data for a model of these items: an array's columns go by position.

    A Series or a dict of single values is one person.
    """
    if isinstance(data, pd.Series | dict) and all(map(pd.api.types.is_scalar, dict(data).values())):
        data = pd.DataFrame([data])
    table = columns_of(data)
    if hasattr(data, "columns") or isinstance(data, Mapping):
        return table
    if len(table.cells) != len(items):
        raise ValueError(
            f"The array has {len(table.cells)} columns, but the model has {len(items)} items. Pass "
            "a DataFrame to match them by name."
        )
    return table._replace(cells=dict(zip(items, table.cells.values(), strict=True)))


def aligned[T: (pd.Series, pd.DataFrame)](
    values: T, ids: pd.Index, rows: pd.Index | None, *, partial: bool = False
) -> T:
    """Values in the order of the `ids`, or none. `rows` are the labels of the ids' own table.

    With `partial`, an id that has no value gets NaN.
    """
    own = values.index
    numbered = own.equals(pd.RangeIndex(len(own)))
    # Row numbers are no ids, even if the ids are those numbers in another order.
    if own.equals(ids) or (own.name != ids.name and (numbered or own.equals(rows))):
        return values
    if own.is_unique and (ids.isin(own).all() or (partial and own.name == ids.name)):
        return values.reindex(ids)
    return values if numbered else values.iloc[:0]


def headings(*names: str) -> pd.Index:
    """A result's column labels. Making an `Index` of text takes longer than making the table."""
    return _headings(names).copy(deep=True)


_headings = functools.lru_cache(256)(pd.Index)


def _as_array(table: Any) -> np.ndarray:
    if np.ma.isMaskedArray(table):
        table = np.ma.filled(table.astype(float), np.nan)
    try:
        array = np.asarray(table)
    except jax.errors.TracerArrayConversionError:
        raise TypeError(
            "This function cannot run under jit, vmap or grad. Use jaxirt.core there."
        ) from None
    if array.ndim == 2:
        return array
    if array.size == 0:
        raise ValueError("The table is empty.")
    raise ValueError(
        f"Expected a table of persons by items, but got {type(table).__name__} of shape "
        f"{array.shape}. To read a file, use jaxirt.read."
    )


def _polars_column(column: Any) -> Any:
    """An `Enum` has an order, which NumPy would lose."""
    if type(column.dtype).__name__ == "Enum":
        return pd.Categorical(np.asarray(column), list(column.dtype.categories), ordered=True)
    return np.asarray(column)


def _turned(array: np.ndarray) -> np.ndarray:
    """The columns. Turning blocks of rows into a smaller type is quicker than striding."""
    if len(array) < 10_000 or array.dtype.kind not in "iuf" or array.flags.f_contiguous:
        return array.T
    columns = np.empty(array.shape[::-1], np.float32 if array.dtype.kind == "f" else np.int8)

    def turn(first: int) -> bool:
        block = array[first : first + 4096]
        with np.errstate(all="ignore"):
            small = block.astype(columns.dtype)
            columns[:, first : first + 4096] = small.T
            return not ((small != block) & (small == small)).any()

    return columns if all(mapper(len(array))(turn, range(0, len(array), 4096))) else array.T
