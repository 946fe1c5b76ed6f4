"""Each column's family: as given, or by the column's type and then by BIC."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxirt.data.codes import MAX_OPTIONS, as_code, likely_missing_codes, listing
from jaxirt.data.notices import notify
from jaxirt.data.screening import BACKGROUND
from jaxirt.fitting.jpd.columns import COUNTS, LEVELLED, Column
from jaxirt.fitting.jpd.engine import Problem, solve
from jaxirt.fitting.jpd.families import LINKS

# A rating scale has at most this many values.
RATINGS = 11
# The share of people at the highest value, below which a falling column may be a count.
THIN_TAIL = 0.02
# Whole numbers that never come lower than this may be measurements.
FAR_FROM_ZERO = 5


def candidates(
    columns: Sequence[Column],
    values: np.ndarray,
    weights: np.ndarray,
    families: Any,
    link: Any,
    shift: Any,
    logged: bool,
) -> list[list[Column]]:
    """The ways in which each column could be modelled. `values` has NaN in rows of no weight."""
    names, kept = [column.name for column in columns], weights > 0
    tallies = [np.unique(x, return_inverse=True) for x in values[kept].T]
    spans = [_span(levels) for levels, _ in tallies if len(levels) > 2]
    asked = zip(
        _by_column("families", families, names, "auto"),
        _by_column("link", link, names, None),
        _by_column("shift", shift, names, 0.0),
        strict=True,
    )
    found, faults = [], []
    for column, x, (levels, which), (family, wanted, moved) in zip(
        columns, values.T, tallies, asked, strict=True
    ):
        if len(levels) < 2:
            raise ValueError(f"Column {column.name!r} never varies in complete rows. Leave it out.")
        if not isinstance(moved, int | float | np.number) or not np.isfinite(moved):
            raise ValueError(f"shift must be a number, but is {moved!r} for {column.name!r}.")
        options, moved = (family,), float(moved)
        if family == "auto":
            shared = spans.count(_span(levels)) > max(2, len(spans) / 2)
            options = _by_type(column, levels, np.bincount(which, weights[kept]), shared, moved)
        try:
            _refuse_missing_codes(column, levels, options, family == "auto")
        except ValueError as error:
            faults.append(str(error))
            continue
        found.append([variant(column, name, levels, wanted, moved, logged) for name in options])
        for option in found[-1]:
            option.check(x)
    if faults:
        raise ValueError("\n".join(faults))
    _refuse_unused(found, link, shift)
    return found


def variant(
    column: Column, family: str, levels: np.ndarray, link: str | None, shift: float, logged: bool
) -> Column:
    if family not in LINKS:
        raise ValueError(f"Column {column.name!r} has no family {family!r}: use {listing(LINKS)}.")
    if len(levels) > (limit := {"bernoulli": 2, "ordinal": MAX_OPTIONS}.get(family, np.inf)):
        raise ValueError(
            f"Column {column.name!r} has {len(levels)} different values, and the {family} family "
            f"takes at most {limit}."
        )
    return dataclasses.replace(
        column,
        family=family,
        link=link if link in LINKS[family] else LINKS[family][0],
        shift=float(shift) * (family == "gamma"),
        levels=tuple(levels.tolist()) if family in LEVELLED else (),
        logged=logged and family in COUNTS,
    )


def choose(
    options: Sequence[Sequence[Column]], rows: np.ndarray, weights: np.ndarray, penalty: float
) -> tuple[list[Column], pd.DataFrame]:
    """The families with the lowest mean BIC over two regressions: on none and on all the rest."""
    columns, p = [some[0] for some in options], len(options)
    tried = [(j, option) for j, some in enumerate(options) if len(some) > 1 for option in some]
    problems = []
    for j, option in tried:
        own = [*columns[:j], option, *columns[j + 1 :]]
        masks = np.array([np.zeros(p, bool), np.arange(p) != j])
        problems.append(Problem(own, j, rows + [c.shift for c in own], weights, masks, penalty))
    records = []
    for (_, option), fit in zip(tried, solve(problems), strict=True):
        size = (option.family != "ordinal") + fit.extra.shape[1] + (p - 1) / 2
        fits = [-2 * fit.loglik.mean() + size * cost for cost in (2, np.log(weights.sum()))]
        records.append([option.name, option.family, *fit.loglik, *fits, fit.converged.all(), False])
    for j in {j for j, _ in tried}:
        own = [k for k, (column, _) in enumerate(tried) if column == j]
        best = min(own, key=lambda k: records[k][5])
        records[best][-1], columns[j] = True, tried[best][1]
    labels = ["item", "family", "loglik_alone", "loglik_full", "aic", "bic", "converged", "chosen"]
    return columns, pd.DataFrame(records, columns=labels)


def refuse_ids(columns: Sequence[Column], values: np.ndarray) -> None:
    """By their names, or as whole numbers that lie close together and never repeat."""
    for column, x in zip(columns, values.T, strict=True):
        close = len(x) > 2 * RATINGS and np.ptp(x) < 3 * len(x) and (x == x.round()).all()
        if BACKGROUND.fullmatch(str(column.name)) or (close and len(np.unique(x)) > 0.98 * len(x)):
            raise ValueError(
                f"Column {column.name!r} looks like an id, a weight or a background variable. Say "
                "which columns to fit with items=, or give it its role with id=, frequency= or "
                "weights=."
            )


def refuse_missing_codes(columns: Sequence[Column], values: np.ndarray) -> None:
    """As "auto" does, for columns that are only to be ranked."""
    for column, x in zip(columns, values.T, strict=True):
        levels, counts = np.unique(x[~np.isnan(x)], return_counts=True)
        if len(levels) > 1:
            options = _by_type(column, levels, counts, False, 0)
            _refuse_missing_codes(column, levels, options, True, "give categories=")


def screen(columns: Sequence[Column], rows: np.ndarray) -> None:
    """Refuse a continuous column that the others fix, and point out other duplicates."""
    z = (rows - rows.mean(0)) / rows.std(0)
    correlation = z.T @ z / len(z)
    values, vectors = np.linalg.eigh(correlation)
    tied = [c for c, x in zip(columns, vectors[:, values < 1e-11], strict=True) if x @ x > 1e-6]
    if any(column.family in ("gaussian", "gamma") for column in tied):
        raise ValueError(
            f"Columns {listing(c.name for c in tied)} determine one another in these "
            f"{len(rows):,} distinct rows, so their density is infinite. Leave one out."
        )
    if tied:
        notify(f"Columns {listing(c.name for c in tied)} determine one another. Leave one out.")


def _by_type(
    column: Column, levels: np.ndarray, counts: np.ndarray, shared: bool, shift: float
) -> tuple[str, ...]:
    whole = (levels == levels.round()).all() and levels[0] >= 0
    if len(levels) == 2:
        return ("bernoulli",)
    if column.codes is not None or (len(levels) <= RATINGS and (shared or not whole)):
        return ("ordinal",)
    if len(levels) <= RATINGS:
        falling = levels[counts.argmax()] <= 1 and counts[-1] < THIN_TAIL * counts.sum()
        if not falling or levels[0] > 0:
            return ("ordinal",)
        return COUNTS + ("ordinal",) * int(levels[-1] == len(levels) - 1)
    if whole:
        return COUNTS + ("gaussian",) * int(levels[0] >= FAR_FROM_ZERO)
    return ("gaussian", "gamma") if levels[0] + shift > 0 else ("gaussian",)


def _span(levels: np.ndarray) -> tuple:
    codes = [as_code(x) for x in levels[: 2 * RATINGS].tolist()]
    suspects = likely_missing_codes(codes)
    codes = [code for code in codes if code not in suspects] or codes
    return codes[0], codes[-1]


def _refuse_missing_codes(
    column: Column, levels: np.ndarray, options: tuple, auto: bool, cure: str = ""
) -> None:
    if column.codes is not None:
        return
    typed = levels if column.mirror is None else column.mirror - levels[::-1]
    short, suspects = len(typed) <= RATINGS + 4, []
    if short and (typed == typed.round()).all() and options[0] not in COUNTS:
        suspects = likely_missing_codes([as_code(x) for x in typed.tolist()])
    elif auto and len(typed) > 2:
        low = [-x for x in _far_codes(-typed[::-1], "[789]|77|88|9+[789]")[::-1]]
        lone = typed[0] < 0 <= typed[1] and typed[0].is_integer()
        suspects = ([as_code(typed[0])] if lone else low) + _far_codes(typed, "9+[789]")
    if suspects:
        cure = cure or ("give categories=" if short else "name the column's family")
        raise ValueError(
            f"Column {column.name!r} holds {listing(suspects)}, which looks like a code for a "
            f"missing answer. List it in missing=. If it is an answer, {cure}."
        )


def _far_codes(levels: np.ndarray, customary: str) -> list:
    """The highest levels, if all look `customary` and are over three times any other."""
    top = [as_code(x) for x in levels[2:][-6:].tolist()]
    for k in range(len(top), 0, -1):
        if top[-k] > 3 * levels[-k - 1] and all(re.fullmatch(customary, str(x)) for x in top[-k:]):
            return top[-k:]
    return []


def _refuse_unused(options: Sequence[Sequence[Column]], link: Any, shift: Any) -> None:
    """An option that changes nothing is a mistake. A single value serves the columns it suits."""
    for option, given in (("link", link), ("shift", shift)):
        names = [some[0].name for some in options]
        asked = zip(options, _by_column(option, given, names, None), strict=True)
        used = {some[0].name: x in [getattr(c, option) for c in some] for some, x in asked if x}
        if used and not (any if np.isscalar(given) else all)(used.values()):
            raise ValueError(
                f"{option}={given!r} does not suit {listing(k for k in used if not used[k])}. Only "
                'the "gamma" family takes a shift, or a choice of link ("log" or "identity").'
            )


def _by_column(option: str, given: Any, names: Sequence, default: Any) -> list:
    if isinstance(given, pd.Series) and not isinstance(given.index, pd.RangeIndex):
        given = given.to_dict()
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"{option} names no column: {listing(unknown)}.")
        return [given.get(name, default) for name in names]
    if given is None or np.isscalar(given):
        return [default if given is None else given] * len(names)
    if len(given) != len(names):
        raise ValueError(f"{option} has {len(given)} entries for {len(names)} columns.")
    return list(given)
