"""A checked table of answers."""

import copy
import functools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxirt.data.codes import (
    BLANKS,
    as_code,
    declared_order,
    encode,
    is_number,
    many,
    refuse_repeats,
    require,
)
from jaxirt.data.columns import columns_of
from jaxirt.data.groups import find_groups
from jaxirt.data.long import Long
from jaxirt.data.sparse import is_sparse
from jaxirt.data.threads import mapper

ByItem = Sequence | Mapping[Any, Sequence]
MAX_CELLS = 2_000_000_000


class Responses:
    """Answers to a set of items, a row per person. An empty cell or NaN is a missing answer.

    Args:
        table: A DataFrame, or an array of persons by items (named `item1`, `item2`, ...).
        items: The item columns. By default, every column that has no other role.
        id: The column that identifies people. By default, a DataFrame's index.
        group: A column of group labels. The first group, in sorted order, is the reference.
        frequency: A column that says how many people each row stands for.
        weights: A column of sampling weights. Only their ratios matter.
        missing: Codes that mark a missing answer: one list, or a list per item.
        categories: The codes from lowest to highest: one list, or a list per item. Numbers and
            ordered pandas categoricals need none.
        reverse: Items whose codes run against the trait.
        key: The right answer of each multiple-choice item.
        unordered: Items whose answers have no order, for the nominal model; True for all.

    >>> Responses(pd.DataFrame({"sleep": [1, 3, None], "mood": [0, 1, 1]})).codes
    {'sleep': (1, 3), 'mood': (0, 1)}
    """

    # Long data that fill little of their table keep `Long.matrix` in place of `answers`.
    sparse: Any = None
    # The labels of a wide table's rows, which are not its `ids` if a column gives those.
    labels: pd.Index | None = None

    def __init__(
        self,
        table: Any,
        *,
        items: Sequence | None = None,
        id: Hashable | None = None,
        group: Hashable | None = None,
        frequency: Hashable | None = None,
        weights: Hashable | None = None,
        missing: ByItem = (),
        categories: ByItem | None = None,
        reverse: Sequence = (),
        key: Mapping | None = None,
        unordered: Sequence | bool = (),
    ) -> None:
        columns, index = columns_of(table)
        self._read_roles(
            columns, len(index), missing, id=id, group=group, frequency=frequency, weights=weights
        )
        roles = list(self.roles.values())
        self.items_named = items is not None
        self.items = tuple(
            [name for name in columns if name not in roles] if items is None else many(items)
        )
        require("The table has no column", self.items, columns)
        refuse_repeats([*roles, *self.items])
        if not self.items:
            raise ValueError("The table is empty: it has no item columns.")
        self.ids, self.labels = index if id is None else pd.Index(columns[id], name=id), index
        self._declare(missing, categories, reverse, key, unordered)
        self.answers = np.empty((len(self.items), len(index)), np.int8)

        def fill(name: Hashable, row: np.ndarray) -> None:
            row[:] = self._encode(name, columns[name])

        list(mapper(len(index))(fill, self.items, self.answers))

    @classmethod
    def from_long(
        cls,
        table: Any,
        *,
        id: Hashable = "id",
        item: Hashable = "item",
        response: Hashable = "resp",
        items: Sequence | None = None,
        group: Hashable | None = None,
        frequency: Hashable | None = None,
        weights: Hashable | None = None,
        missing: ByItem = (),
        categories: ByItem | None = None,
        reverse: Sequence = (),
        key: Mapping | None = None,
        unordered: Sequence | bool = (),
    ) -> Self:
        """Answers from a table with a row for each: who, to which item, and what.

        The other options are those of `Responses`. A repeated pair of person and item is an error,
        as is a group, frequency or weight that differs between one person's rows.

        >>> rows = {"id": ["07", "07", "08"], "item": ["q10", "q2", "q2"], "resp": [1, 0, 1]}
        >>> Responses.from_long(rows).codes
        {'q2': (0, 1), 'q10': (1,)}
        """
        self, (columns, index) = cls.__new__(cls), columns_of(table)
        self._read_roles(
            columns,
            len(index),
            missing,
            id=id,
            item=item,
            response=response,
            group=group,
            frequency=frequency,
            weights=weights,
        )
        long = Long.of(columns, id, item, items)
        self.ids, self.items, self.items_named = long.ids, tuple(long.rows), items is not None
        self.frequency, self.weights, self.membership = (
            None if x is None else long.by_person(name, x)
            for name, x in (
                (frequency, self.frequency),
                (weights, self.weights),
                (group, self.membership),
            )
        )
        self._declare(missing, categories, reverse, key, unordered)
        given = columns[response]
        given = given.array if isinstance(given.dtype, pd.CategoricalDtype) else np.asarray(given)
        options = [self._encode(name, given[rows], rows) for name, rows in long.rows.items()]
        self.sparse = matrix = long.matrix(options)
        if not is_sparse(len(self.items), len(self.ids), matrix.nnz):
            self.answers, self.sparse = self.answers, None
        return self

    @functools.cached_property
    def answers(self) -> np.ndarray:
        """Each answer's place among its item's `codes`, items by persons; -1 is missing."""
        if (cells := len(self.items) * len(self)) > MAX_CELLS:
            raise ValueError(
                f"This needs the whole table of {cells:,} cells, and the limit is {MAX_CELLS:,}. "
                "Data this sparse can be fitted with one factor, and scored."
            )
        answers = self.sparse.toarray()
        answers -= 1
        return answers

    def by_item(self) -> Iterator[tuple[Any, np.ndarray]]:
        """For each item, an index of persons and their `answers`; only sparse data omit any."""
        if self.sparse is None:
            return ((np.s_[:], row) for row in self.answers)
        parts = (
            np.split(x, self.sparse.indptr[1:-1])
            for x in (self.sparse.indices, self.sparse.data - 1)
        )
        return zip(*parts, strict=True)

    def n_answers(self) -> np.ndarray:
        """How many items each row answered."""
        if self.sparse is None:
            return (self.answers >= 0).sum(0, dtype=np.int32)
        return np.bincount(self.sparse.indices, minlength=len(self))

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return (
            f"Responses: {len(self):,} rows, {len(self.items)} items, "
            f"{1 - self.n_answers().mean() / len(self.items):.1%} of answers missing"
        )

    def take(self, rows: np.ndarray) -> Self:
        """Some rows, by position or mask. Codes that no longer occur stay listed."""
        subset = self._part(np.s_[:, rows])
        subset.ids = self.ids[rows]
        for name in "labels", "frequency", "weights", "membership":
            if (values := getattr(self, name)) is not None:
                setattr(subset, name, values[rows])
        return subset

    def without(self, items: Sequence) -> Self:
        """The other items."""
        require("The data have no item", items := many(items), self.items)
        kept = [name not in items for name in self.items]
        subset = self._part(np.flatnonzero(kept))
        subset.items = tuple(compress(self.items, kept))
        subset.codes = {name: self.codes[name] for name in subset.items}
        subset.key = {name: code for name, code in self.key.items() if name not in items}
        return subset

    def pooled(self) -> Self:
        """The same rows without their groups."""
        pooled = copy.copy(self)
        pooled.membership, pooled.groups = None, ()
        pooled.roles = {role: name for role, name in self.roles.items() if role != "group"}
        return pooled

    def declared(self) -> Self:
        """The same data with their codes declared, so that no part of them is screened again."""
        vouched = copy.copy(self)
        vouched.categories, vouched.items_named = self.codes | self.categories, True
        return vouched

    def unrolled(self) -> Self:
        """A row for each person that a frequency stands for."""
        if self.frequency is None:
            return self
        people = self.take(np.repeat(np.arange(len(self)), self.frequency.astype(int)))
        people.frequency = None
        return people

    def counted(self, frequency: np.ndarray) -> Self:
        """The same rows, standing for other numbers of people."""
        recounted = copy.copy(self)
        recounted.frequency = frequency.astype(float)
        return recounted

    def counts(self) -> np.ndarray:
        """How many people each row stands for."""
        return np.ones(len(self)) if self.frequency is None else self.frequency

    def row_weights(
        self, usable: np.ndarray | None = None, total: Callable = np.array
    ) -> np.ndarray:
        """Counts times sampling weights, scaled to add up to the people in the `usable` rows.

        By default, those are the rows with an answer. `total` adds up sums over processes.
        """
        if self.weights is None:
            return self.counts()
        usable = self.n_answers() > 0 if usable is None else usable
        people = self.counts() * (self.weights > 0) * usable
        count, weight = total([people.sum(), people @ self.weights])
        return self.counts() * self.weights * count / (weight or 1)

    def design_effect(self) -> float:
        """Kish's: how many times as variable the sampling weights make a mean."""
        if self.weights is None:
            return 1.0
        people = self.counts() * (self.weights > 0) * (self.n_answers() > 0)
        return people.sum() * (people @ self.weights**2) / (people @ self.weights) ** 2

    def _part(self, where: Any) -> Self:
        part = copy.copy(self)
        if self.sparse is None:
            part.answers = np.ascontiguousarray(self.answers[where])
        else:
            part.sparse = self.sparse[where]
            vars(part).pop("answers", None)
        return part

    def _read_roles(self, columns: Mapping, n_rows: int, missing: ByItem, **named: Any) -> None:
        """The columns that are no items, with a value for each row of the table."""
        self.roles = {role: name for role, name in named.items() if name is not None}
        require("The table has no column", self.roles.values(), columns)
        refuse_repeats(self.roles.values())
        if not n_rows:
            raise ValueError("The table is empty: it has 0 rows.")
        frequency, weights, group = (named[role] for role in ("frequency", "weights", "group"))
        self.frequency = None if frequency is None else _amounts(frequency, columns, whole=True)
        self.weights = None if weights is None else _amounts(weights, columns, whole=False)
        common = [] if isinstance(missing, Mapping) else many(missing)
        self.membership, self.groups = (
            (None, ()) if group is None else find_groups(group, columns[group], common)
        )

    def _declare(
        self,
        missing: ByItem,
        categories: ByItem | None,
        reverse: Sequence,
        key: Mapping | None,
        unordered: Sequence | bool,
    ) -> None:
        self.key = {name: as_code(code) for name, code in dict({} if key is None else key).items()}
        self.reverse = tuple(many(reverse))
        self.unordered = frozenset(self.items if unordered is True else many(unordered or ()))
        named = [*self.key, *self.reverse, *self.unordered]
        require("key=, reverse= or unordered= names no item", named, self.items)
        self.missing = self._by_item("missing", missing)
        self.categories = self._by_item("categories", {} if categories is None else categories)
        self.codes: dict[Hashable, tuple] = dict.fromkeys(self.items, ())

    def _encode(self, name: Hashable, column: Any, rows: np.ndarray | None = None) -> np.ndarray:
        """Note an item's codes, and return its option numbers."""
        if (order := declared_order(column)) is not None:
            self.categories.setdefault(name, order)
        options, self.codes[name] = encode(
            name,
            column,
            categories=self.categories.get(name),
            missing=self.missing.get(name, ()),
            ordered=name not in self.key and name not in self.unordered,
            rows=rows,
        )
        return options

    def _by_item(self, option: str, codes: ByItem) -> dict[Hashable, tuple]:
        if not isinstance(codes, Mapping):
            codes = dict.fromkeys(self.items, many(codes))
        require(f"{option}= names no item", list(codes), self.items)
        return {name: tuple(dict.fromkeys(map(as_code, many(x)))) for name, x in codes.items()}


def as_responses(data: Any, *, key: Mapping | None = None, model: Any = None) -> Responses:
    """In a plain table, words need no order where the `model` of `fit` is nominal."""
    if not isinstance(data, Responses):
        table = columns_of(data)
        return Responses(table, key=key, unordered=nominal_words(table.cells, model))
    if key is not None:
        require("key= names no item", list(key), data.items)
        data = copy.copy(data)
        data.key = {name: as_code(code) for name, code in dict(key).items()}
    return data


def nominal_words(columns: Mapping, model: Any) -> list:
    """The columns of words that have no order, and to which `model` gives the nominal family."""

    def wordy(column: Any) -> bool:
        if pd.api.types.is_numeric_dtype(column.dtype) or declared_order(column):
            return False
        codes = set(map(as_code, pd.factorize(column)[1].tolist())) - BLANKS
        return not any(map(is_number, codes))

    return [
        name
        for name, column in columns.items()
        if str(model.get(name) if isinstance(model, Mapping) else model).lower() == "nominal"
        and wordy(column)
    ]


def _amounts(name: Hashable, columns: Mapping, *, whole: bool) -> np.ndarray:
    column = pd.Series(columns[name])
    amounts = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    good = np.isfinite(amounts) & (amounts >= 0) & ((amounts == amounts.round()) | (not whole))
    if not good.all():
        row = int(good.argmin())
        raise ValueError(
            f"Column {name!r} holds {column.tolist()[row]!r} in row {row + 1}, but must hold "
            f"{'whole ' if whole else ''}numbers of zero or more."
        )
    return amounts
