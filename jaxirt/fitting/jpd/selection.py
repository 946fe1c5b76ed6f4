"""Each column's family: as given, or by the column's type and then by BIC."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxirt.data.codes import MAX_OPTIONS, as_code, listing, require
from jaxirt.data.missing_codes import likely_missing_codes
from jaxirt.fitting.jpd.columns import COUNTS, LEVELLED, Column
from jaxirt.fitting.jpd.engine import Problem, solve
from jaxirt.fitting.jpd.families import LINKS
from jaxirt.fitting.jpd.screening import RATINGS, missing_code_fault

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
        options, moved, counts = (family,), float(moved), np.bincount(which, weights[kept])
        if family == "auto":
            shared = spans.count(_span(levels)) > max(2, len(spans) / 2)
            options = _by_type(column, levels, counts, shared, moved)
        if fault := missing_code_fault(
            column, levels, counts, options[0], guessed=family == "auto"
        ):
            faults.append(fault)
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
    """The column in one family, which ignores a `link` or a `shift` that does not suit it."""
    if family not in LINKS:
        raise ValueError(f"Column {column.name!r} has no family {family!r}: use {listing(LINKS)}.")
    if len(levels) > (limit := {"bernoulli": 2, "ordinal": MAX_OPTIONS}.get(family, np.inf)):
        raise ValueError(
            f"Column {column.name!r} has {len(levels)} different values, and the {family} family "
            f"takes at most {limit}."
        )
    link = link if link in LINKS[family] else LINKS[family][0]
    shift = float(shift) if family == "gamma" else 0.0
    cells = column.mirrored(levels)
    return dataclasses.replace(
        column,
        family=family,
        link=link,
        shift=shift,
        ceiling=_power_above(levels[-1] + shift) if link == "log" else np.inf,
        bounds=(-_power_above(-cells.min()), _power_above(cells.max())),
        levels=tuple(levels.tolist()) if family in LEVELLED else (),
        logged=logged and family in COUNTS,
    )


def _power_above(value: float) -> float:
    """The next power of two, or zero, because a saved file holds no person's own value."""
    return 2.0 ** math.frexp(value)[1] if value > 0 else 0.0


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
    records, lowest = [], {}
    for (j, option), fit in zip(tried, solve(problems), strict=True):
        size = fit.n_parameters(option, (p - 1) / 2)
        aic, bic = (size * cost - 2 * fit.loglik.mean() for cost in (2, np.log(weights.sum())))
        records.append([option.name, option.family, *fit.loglik, aic, bic, fit.converged.all()])
        if j not in lowest or bic < lowest[j]:
            columns[j], lowest[j] = option, bic
    labels = ["item", "family", "loglik_alone", "loglik_full", "aic", "bic", "converged"]
    chosen = [option is columns[j] for j, option in tried]
    return columns, pd.DataFrame(records, columns=labels).assign(chosen=chosen)


def refuse_missing_codes(columns: Sequence[Column], values: np.ndarray) -> None:
    """As "auto" does, for columns that are only to be ranked."""
    for column, x in zip(columns, values.T, strict=True):
        levels, counts = np.unique(x[~np.isnan(x)], return_counts=True)
        if len(levels) < 2:
            continue
        family, cure = _by_type(column, levels, counts, False, 0)[0], "list it in categories="
        if fault := missing_code_fault(column, levels, counts, family, guessed=True, cure=cure):
            raise ValueError(fault)


def _by_type(
    column: Column, levels: np.ndarray, counts: np.ndarray, shared: bool, shift: float
) -> tuple[str, ...]:
    """The families to try. A range that is `shared` by most columns marks a rating scale."""
    whole = (levels == levels.round()).all() and levels[0] >= 0
    if len(levels) == 2:
        return ("bernoulli",)
    if column.codes is not None or (len(levels) <= RATINGS and (shared or not whole)):
        return ("ordinal",)
    if len(levels) <= RATINGS:
        falling = levels[counts.argmax()] <= 1 and counts[-1] < THIN_TAIL * counts.sum()
        if not falling or levels[0] > 0:
            return ("ordinal",)
        return (*COUNTS, "ordinal") if levels[-1] == len(levels) - 1 else COUNTS
    if whole:
        return (*COUNTS, "gaussian") if levels[0] >= FAR_FROM_ZERO else COUNTS
    return ("gaussian", "gamma") if levels[0] + shift > 0 else ("gaussian",)


def _span(levels: np.ndarray) -> tuple:
    """The ends of what may be a rating scale, but for any codes of missing answers."""
    codes = [as_code(x) for x in levels[: 2 * RATINGS].tolist()]
    suspects = likely_missing_codes(codes)
    codes = [code for code in codes if code not in suspects] or codes
    return codes[0], codes[-1]


def _refuse_unused(options: Sequence[Sequence[Column]], link: Any, shift: Any) -> None:
    """An option that changes nothing is a mistake. A single value serves the columns it suits."""
    names = [some[0].name for some in options]
    for option, given in (("link", link), ("shift", shift)):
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
        require(f"{option} names no column", given, names)
        return [given.get(name, default) for name in names]
    if given is None or np.isscalar(given):
        return [default if given is None else given] * len(names)
    if len(given) != len(names):
        raise ValueError(f"{option} has {len(given)} entries for {len(names)} columns.")
    return list(given)
