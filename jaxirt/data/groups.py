"""A column of group labels."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxirt.data.codes import BLANKS, as_code, is_number
from jaxirt.data.missing_codes import likely_missing_codes

MAX_GROUPS = 101


def find_groups(name: Hashable, column: Any, missing: Sequence) -> tuple[np.ndarray, tuple]:
    """Each row's group number, and the labels: in a categorical's order, or else sorted."""
    positions, values = pd.factorize(column)
    if len(values) > MAX_GROUPS:
        raise ValueError(
            f"Column {name!r} has {len(values):,} labels, and there can be {MAX_GROUPS} groups."
        )
    found = [_as_label(value) for value in values.tolist()]
    absent = absent_labels(set(found), set(map(as_code, missing)))
    if isinstance(column.dtype, pd.CategoricalDtype):
        order = list(map(_as_label, column.dtype.categories))
    else:
        order = sorted(set(found) - BLANKS, key=str)
        if all(is_number(_meaning(label)) for label in order):
            order.sort(key=_meaning)
    labels = tuple(x for x in dict.fromkeys(order) if x in found and x not in absent)
    numbers = [labels.index(x) if x in labels else -1 for x in found]
    membership = np.array([*numbers, -1], np.int8)[positions]
    if membership.min() < 0:
        row = membership.argmin()
        label = [*found, None][positions[row]]
        why = f" If {label!r} is a group, give missing= by item." if label in absent else ""
        raise ValueError(f"Column {name!r} names no group in row {row + 1}.{why}")
    return membership, labels


def spelled_as(groups: Sequence, value: Any) -> Hashable:
    """The label among `groups` that a value stands for, such as "01" for 1, or else itself."""
    label = _as_label(value)
    alike = [group for group in groups if _meaning(group) == _meaning(label)]
    return alike[0] if len(alike) == 1 else label


def absent_labels(labels: set, missing: set) -> set:
    """The items' `missing` numbers mark no group if they stand apart: a 9 may be the ninth site."""
    numbers = set(filter(is_number, map(_meaning, labels)))
    among_words = numbers <= missing and len(numbers) < len(labels)
    apart = numbers if among_words else likely_missing_codes(list(numbers))
    declared = (label for label in labels if as_code(label) in missing)
    return {x for x in declared if _meaning(x) in apart or not is_number(_meaning(x))}


def _as_label(value: Any) -> Hashable:
    """As `as_code`, but text that says more than its number, like "007" or "1.10", stays text."""
    code = as_code(value)
    if isinstance(value, str) and is_number(code):
        return code if re.sub(r"\.0+$", "", value.strip()) == str(code) else value.strip()
    return code


def _meaning(label: Hashable) -> Any:
    """The number that a label would be in a column that was not read as text."""
    text = str(label).replace(",", ".").lower()
    number = as_code({"false": 0, "true": 1}.get(text, text))
    return number if is_number(number) else label
