"""How a model numbers each item's answers, at calibration and for new data."""

import dataclasses
import functools
import os
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxirt.data.codes import as_code, listing, require, unknown_code
from jaxirt.data.columns import new_table
from jaxirt.data.files import LONG, long_roles, open_new
from jaxirt.data.groups import spelled_as
from jaxirt.data.notices import notify
from jaxirt.data.responses import Responses


@dataclasses.dataclass(frozen=True)
class Item:
    """An item's options, in the model's order.

    `option` maps a code to its option, and None to the option of a missing answer, if it has one.
    `scores` are what the options add to a sum score; NaN leaves an option out.
    """

    name: Hashable
    labels: tuple
    option: dict[Hashable, int]
    scores: tuple[float, ...]
    ordered: bool
    missing: tuple = ()
    reversed: bool = False

    @property
    def codes(self) -> list:
        return [code for code in self.option if code is not None]

    @property
    def key(self) -> Hashable:
        """The right answer of a multiple-choice item that keeps all its options, or None."""
        keyed = not self.ordered and set(self.scores) == {0, 1} and sum(self.scores) == 1
        return self.labels[self.scores.index(1)] if keyed else None


@dataclasses.dataclass(frozen=True)
class Coding:
    """The items of a model, its groups, and the `roles` of the calibration's other columns."""

    items: tuple[Item, ...]
    roles: dict[str, Hashable] = dataclasses.field(default_factory=dict)
    groups: tuple = ("all",)
    # Whether the codes were taken to start at 0 for want of a declaration.
    assumed: bool = False
    # The group, item and option, by number, of each option that has no probability in that group.
    unseen: tuple[tuple[int, int, int], ...] = ()

    @functools.cached_property
    def names(self) -> list:
        return [item.name for item in self.items]

    @functools.cached_property
    def n_options(self) -> np.ndarray:
        return np.array([len(item.labels) for item in self.items])

    @functools.cached_property
    def mask(self) -> np.ndarray:
        return np.arange(self.n_options.max()) < self.n_options[:, None]

    @functools.cached_property
    def scores(self) -> np.ndarray:
        """Option scores by item, padded with NaN."""
        scores = np.full(self.mask.shape, np.nan)
        scores[self.mask] = [score for item in self.items for score in item.scores]
        return scores

    @functools.cached_property
    def ranks(self) -> np.ndarray | None:
        """The options' order by score, with -1 for none; None if all are in order already."""
        if all(item.ordered for item in self.items):
            return None
        table = np.full(self.mask.shape, -1, np.int8)
        for row, item in zip(table, self.items, strict=True):
            scored = np.flatnonzero(np.isfinite(item.scores))
            row[scored] = np.unique(np.take(item.scores, scored), return_inverse=True)[1]
        return table

    @property
    def has_missing_option(self) -> bool:
        return any(None in item.option for item in self.items)

    def index(self) -> pd.Index:
        return pd.Index(self.names, name="item", tupleize_cols=False)

    def columns(self) -> pd.MultiIndex:
        """Every item and option."""
        pairs = [(item.name, label) for item in self.items for label in item.labels]
        return pd.MultiIndex.from_tuples(pairs, names=["item", "option"])

    def pairs(self) -> pd.MultiIndex:
        """Every two items, in the order of `triu_indices`."""
        index, codes = self.index(), np.triu_indices(len(self.items), 1)
        return pd.MultiIndex([index, index], codes, names=["item", "other"], verify_integrity=False)  # pyright: ignore

    def with_scores(self, weights: Mapping) -> Coding:
        """Replace option scores by `{item: {code: weight}}`."""
        items = {item.name: item for item in self.items}
        require("option_weights= names no item", weights, items)
        for name, by_code in weights.items():
            item, given = items[name], {as_code(code): x for code, x in by_code.items()}
            codes = item.codes
            scores = [given.get(code, np.nan) for code in codes]
            if not np.isfinite(scores).all() or len(set(scores)) < 2:
                raise ValueError(
                    f"option_weights must give {name!r} a number for each of {listing(codes)}, "
                    "and not all the same."
                )
            scores = (*map(float, scores), *item.scores[len(codes) :])
            items[name] = dataclasses.replace(item, scores=scores)
        return dataclasses.replace(self, items=tuple(items.values()))

    def responses(self, data: Any) -> Responses:
        """New data, read as the calibration data were. Columns are matched by name."""
        if isinstance(data, Responses):
            return data
        if isinstance(data, str | os.PathLike):
            return self.read(data)
        table = new_table(data, self.names)
        columns = table.cells
        roles: Any = {role: name for role, name in self.roles.items() if name in columns}
        if long := long_roles(columns, self.roles):
            roles, present = roles | long, set(pd.unique(columns[long["item"]]))
        else:
            roles = {role: name for role, name in roles.items() if role not in ("item", "response")}
            present = columns
        items = [item for item in self.items if item.name in present]
        self._require_items(present)
        return (Responses.from_long if long else Responses)(
            table,
            items=[item.name for item in items],
            **roles,
            missing={item.name: item.missing for item in items},
            categories={item.name: item.codes for item in items},
        )

    def read(self, path: str | os.PathLike, *, missing: Sequence = (), **options: Any) -> Responses:
        """A file of new data. `missing` adds codes, and `id` and the like name other columns."""
        given = {role: options.pop(role, None) for role in (*LONG, "group")}
        extra = tuple(map(as_code, missing))
        items = [dataclasses.replace(item, missing=item.missing + extra) for item in self.items]
        absent, codes = {x.name: x.missing for x in items}, {x.name: x.codes for x in items}
        table, roles = open_new(path, absent, codes, self.roles, given, **options)
        return dataclasses.replace(self, items=tuple(items), roles=roles).responses(table)

    def options(self, data: Responses) -> np.ndarray:
        """Option numbers, items by persons, with -1 for a missing answer. Do not write to them."""
        rows = {name: (np.s_[:], row) for name, row in zip(data.items, data.answers, strict=True)}
        listed, void = self._translate(data, rows)
        as_given = data.items == tuple(self.names) and all(
            chosen is row for (_, chosen), (_, row) in zip(listed, rows.values(), strict=True)
        )
        if as_given and not void.any() and not self.has_missing_option:
            options = data.answers.view()
            options.flags.writeable = False
            return options
        options = np.empty((len(self.items), len(data)), np.int8)
        for out, (_, chosen) in zip(options, listed, strict=True):
            out[:] = chosen if len(chosen) else -1
        if self.has_missing_option:
            # Omissions can be an option, but a row of nothing else is still no person.
            void |= np.all([rows[name][1] < 0 for name in self.names if name in rows], axis=0)
        if void.any():
            options[:, void] = -1
        return options

    def listed(self, data: Responses) -> list[tuple[Any, np.ndarray]]:
        """`options` as `Responses.by_item` gives answers, at a cost that follows sparse data."""
        if not self.lists(data):
            return [(np.s_[:], row) for row in self.options(data)]
        listed, void = self._translate(data, dict(zip(data.items, data.by_item(), strict=True)))
        kept = [(chosen >= 0) & ~void[persons] for persons, chosen in listed]
        return [(persons[own], x[own]) for (persons, x), own in zip(listed, kept, strict=True)]

    def lists(self, data: Responses) -> bool:
        """Whether the answers that were given are all that matters."""
        return data.sparse is not None and not self.has_missing_option

    def fingerprint(self, data: Responses) -> dict:
        """Each item's option counts, which no order of rows, columns or codes changes."""
        counts = data.counts()
        return {
            name: sorted(np.bincount(row + 1, counts[persons])[1:])
            for name, (persons, row) in zip(self.names, self.listed(data), strict=True)
        }

    def membership(self, data: Responses) -> np.ndarray | None:
        """Each row's group in the model, or None if there is only one."""
        if len(self.groups) == 1:
            return None
        if data.membership is None:
            raise ValueError(
                f"The model has groups, so the data need the group column {self.roles['group']!r}. "
                "To score everyone as one group's members, use fit.group(label).score(data)."
            )
        labels = [x if x in self.groups else spelled_as(self.groups, x) for x in data.groups]
        numbers = np.array([self.groups.index(x) if x in self.groups else -1 for x in labels])
        membership = numbers[data.membership]
        if membership.min() < 0:
            row = int(membership.argmin())
            raise ValueError(
                f"Row {row + 1} is in the group {data.groups[data.membership[row]]!r}, but the "
                f"model's groups are {listing(self.groups)}."
            )
        return membership

    def _translate(self, data: Responses, rows: Mapping) -> tuple[list, np.ndarray]:
        """Each item's persons and options, and the rows that hold an answer the model lacks."""
        self._require_items(rows)
        absent = [name for name in self.names if name not in rows]
        if absent and "item" not in data.roles:
            notify(f"The data have no column for {listing(absent)}: scored without those items.")
        listed, void, reverse = [], np.zeros(len(data), bool), set(data.reverse)

        def first_counted(persons: Any, unknown: np.ndarray) -> int:
            """A row that stands for nobody, as in a full table of patterns, stops nothing."""
            void[rows := np.arange(len(data))[persons][unknown]] = True
            rows = rows[data.row_weights()[rows] > 0] if rows.size else rows
            return int(rows.min()) + 1 if rows.size else 0

        for item in self.items:
            if item.name not in rows:
                listed.append((np.zeros(0, int), np.zeros(0, np.int8)))
                continue
            codes, (persons, answers) = data.codes[item.name], rows[item.name]
            table = [item.option.get(None if c in item.missing else c, -1) for c in (*codes, None)]
            if item.name in reverse and item.name not in data.key and not item.reversed:
                raise ValueError(
                    f"The data reverse {item.name!r} and the model does not. New answers must be "
                    "coded as the model's were."
                )
            for number, code in enumerate(codes):
                known = code in item.option or code in item.missing
                if not known and (row := first_counted(persons, answers == number)):
                    raise unknown_code(item.name, code, row, item.codes)
            unchanged = table == [*range(len(codes)), -1]
            listed.append((persons, answers if unchanged else np.array(table, np.int8)[answers]))
        membership = self.membership(data) if self.unseen else None
        for g, j, k in self.unseen:
            item, (persons, chosen) = self.items[j], listed[j]
            members = membership is None or not len(chosen) or membership[persons] == g
            if row := first_counted(persons, (chosen == k) & members):
                raise ValueError(
                    f"Item {item.name!r} has the answer {item.labels[k]!r} in row {row}, which "
                    f"nobody in group {self.groups[g]!r} chose at calibration. Recode it, or "
                    "calibrate with the item in invariant=."
                )
        from_one = self.assumed and self.n_options.min() > 2 and not any(0 in x for _, x in listed)
        if from_one and any((x > 0).any() for _, x in listed):
            notify(
                "The model takes its codes to start at 0, and nobody answered 0. If they start at "
                "1, these results are wrong: give from_parameters the codes as categories=."
            )
        return listed, void

    def _require_items(self, present: Collection) -> None:
        """Some must be there, and none may be left out for the sake of a capital or a space."""
        absent = {str(name).strip().casefold(): name for name in self.names if name not in present}
        for name in set(present).difference(self.names) if absent else ():
            if (meant := absent.get(str(name).strip().casefold())) is not None:
                raise ValueError(f"The data have {name!r}, but the item is {meant!r}. Rename it.")
        if not any(name in present for name in self.names):
            raise ValueError(f"The data have none of the model's items: {listing(self.names)}.")
