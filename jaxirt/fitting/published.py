"""Models from published item parameters."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.families.links import Link
from jaxirt.data.codes import as_code, is_number, listing, refuse_repeats, require
from jaxirt.data.coding import Coding
from jaxirt.data.screening import ordered_item
from jaxirt.fitting import families as named
from jaxirt.fitting.axes import NormalAxis
from jaxirt.fitting.factors import parse_factors
from jaxirt.fitting.parametric import ParametricFit
from jaxirt.fitting.precision import float64
from jaxirt.fitting.problems import describe
from jaxirt.fitting.programs import compiled
from jaxirt.fitting.slots import Slots


@float64
def from_parameters(
    table: Any,
    model: str | Mapping = "graded",
    *,
    link: Link = "logit",
    categories: Sequence | Mapping | None = None,
    scaling: float = 1.0,
    mean: float = 0.0,
    sd: float = 1.0,
) -> ParametricFit:
    """A one-factor model that can score people, or anchor a calibration.

    Args:
        table: A row per item, with the columns `item` (or the index); the slope `a`; the difficulty
            `b`, or `b1`, `b2`, ..., empty where an item has fewer; guessing `c` or `g`; and the
            ceiling `u`. A nominal item has slopes `a1`, `a2`, ..., relative to its first option.
        model: A name that `fit` takes, or `{item: name}`.
        link: "logit" or "probit".
        categories: The answers' codes from lowest to highest: one list, or a list per item. By
            default 0, 1, 2 and so on.
        scaling: The constant that the source puts before its slopes, such as 1.7.
        mean: The mean of the population, for EAP and MAP scores.
        sd: Its standard deviation.

    >>> model = from_parameters({"item": ["x", "y"], "a": [1.0, 2.0], "b": [0.0, 0.0]}, "2pl")
    >>> model.information([0.0]).round(3).values.tolist()
    [[0.25, 1.0]]
    """
    table = pd.DataFrame(table)
    table = table.set_index("item") if "item" in table else table
    table = table if "c" in table else table.rename(columns={"g": "c"})
    refuse_repeats(table.index)
    if table.empty or not (np.isfinite([mean, sd, scaling]).all() and sd > 0 and scaling > 0):
        raise ValueError("Give at least one item, a finite mean, and a positive sd and scaling.")
    names = list(table.index)
    families = named.parse_families(model, names)
    values = [
        _values(name, row, family, scaling)
        for (name, row), family in zip(table.to_dict("index").items(), families, strict=True)
    ]
    items = []
    if isinstance(categories, Mapping):
        require("categories= names no item", categories, names)
    for name, own in zip(names, values, strict=True):
        n_options = len(own["intercept"]) + 1
        codes = categories.get(name) if isinstance(categories, Mapping) else categories
        codes = [as_code(code) for code in (range(n_options) if codes is None else codes)]
        if len(set(codes)) != len(codes) or len(codes) != n_options:
            raise ValueError(
                f"Item {name!r} has {n_options} options, but the codes {listing(codes)}."
            )
        items.append(ordered_item(name, codes))
    coding, factors = Coding(tuple(items), assumed=categories is None), parse_factors(1, names)
    named.require_binary(families, coding)

    slots = Slots(coding, factors, *_blank(named.Builder.of(families, link), coding.mask))
    for j, own in enumerate(values):
        row = np.arange(j * slots.width, (j + 1) * slots.width)
        for parameter, numbers in own.items():
            at = row[slots.exists[row] & (slots.name[row] == parameter)]
            for slot, number in zip(at, numbers, strict=True):
                slots.value[0, slot] = slots.on_own_scale((names[j], parameter), slot, number)[0]
    slots.value[0, -2:] = mean, sd**2
    return ParametricFit(
        grouped=slots.model(slots.value),
        coding=coding,
        factors=factors,
        data=None,
        axis=NormalAxis(mean, sd),
        n_persons=np.nan,
        n_parameters=0,
        estimate=None,
        stopped="",
        plan=None,
        families=families,
        link=link,
    )


def _values(name: Any, row: Mapping, family: Any, scaling: float) -> dict[str, np.ndarray]:
    """An item's coefficients in intercept form."""

    def numbers(letter: str) -> np.ndarray:
        columns = [c for c in row if re.fullmatch(rf"{letter}\d*", str(c))]
        columns.sort(key=lambda column: int(str(column)[1:] or 0))
        filled = [column for column in columns if not pd.isna(row[column])]
        if filled not in ([letter], [c for c in columns if c != letter][: len(filled)]):
            raise ValueError(
                f"Item {name!r} fills {listing(filled)}. Give either {letter}, or {letter}1, "
                f"{letter}2, ... without a gap."
            )
        cells = [row[column] for column in filled]
        found = np.array([x if is_number(x) else np.nan for x in map(as_code, cells)], float)
        if not np.isfinite(found).all():
            raise ValueError(
                f"Item {name!r} has {listing(cells)} for {letter}: not finite numbers."
            )
        return found

    if family not in named.NAMED:
        raise ValueError(f"Published parameters need one of the models {listing(named.NAMED)}.")
    base, (a, b, c, u, d) = named.base(family), map(numbers, "abcud")
    a = scaling * (np.ones(1) if not a.size and named.slopes(family) == "unit" else a)
    wanted = {
        "a": len(b) if base == "nominal" else 1,
        "c": base in ("3pl", "4pl"),
        "u": base == "4pl",
    }
    # A guessing of 0 and a ceiling of 1 are what the simpler models have anyway.
    c, u = c if wanted["c"] else c[c != 0], u if wanted["u"] else u[u != 1]
    if not b.size or d.size or (len(a), len(c), len(u)) != tuple(wanted.values()):
        needs = ["a1, a2, ..." if base == "nominal" else "a", "b or b1, b2, ..."]
        needs += [letter for letter in "cu" if wanted[letter]]
        raise ValueError(f"Item {name!r} is {family!r}, which takes exactly: {'; '.join(needs)}.")
    if base == "graded" and not (a[0] * np.diff(b) > 0).all():
        raise ValueError(
            f"The difficulties of {name!r} must rise (or fall, with a negative slope)."
        )
    if base in ("gpcm", "nominal"):
        intercept = -np.cumsum(b * (np.diff(a, prepend=0) if base == "nominal" else a))
    else:
        intercept = -a * b
    return {"slope": a, "intercept": intercept, "guessing": c, "ceiling": u}


@compiled
def _blank(build: named.Builder, mask: Array) -> tuple[core.Model, tuple]:
    """Items of the right shape, with harmless values."""
    return describe(build, named.blank_start(mask))
