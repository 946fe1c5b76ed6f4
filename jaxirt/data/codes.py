"""One item's codes: finding them, ordering them and refusing those that cannot be answers."""

import math
import numbers
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

MAX_OPTIONS = 101
# How a missing answer is written as text, unless it is declared as a category. "None" is not among
# them: it is the first option of many symptom scales.
BLANKS = frozenset({"", ".", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "#NULL!"})


def as_code(value: Any) -> Hashable:
    """One spelling for each code, so that 2, 2.0 and " 2" are the same answer."""
    if type(value) is int:
        return value
    if isinstance(value, str):
        try:
            number = float(value)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            return unicodedata.normalize("NFC", " ".join(value.split()))
        value = number
    if isinstance(value, numbers.Real | np.bool_):
        return int(value) if float(value).is_integer() else float(value)  # pyright: ignore
    return value


def is_number(code: Any) -> bool:
    return isinstance(code, int | float) and math.isfinite(code)


def listing(values: Iterable, limit: int = 12) -> str:
    """Values for a message, cut short when there are many."""
    shown = [repr(value) for value in values]
    more = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + more


def many(values: Any) -> list:
    return [values] if np.isscalar(values) else list(values)


def require(problem: str, names: Iterable, known: Any) -> None:
    present = set(known)
    if unknown := [name for name in names if name not in present]:
        raise ValueError(f"{problem}: {listing(unknown)}. There are {listing(known, 40)}.")


def refuse_repeats(names: Any) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"Column {listing(repeated)} is named more than once. Use each name once.")


def encode(
    name: Hashable,
    column: Any,
    *,
    categories: Sequence | None,
    missing: Sequence,
    ordered: bool,
    rows: np.ndarray | None = None,
) -> tuple[np.ndarray, tuple]:
    """A column's option numbers, -1 where missing, and the codes that occur, in order.

    `rows` are the cells' places in their table, for messages.
    """
    try:
        positions, values = _factorize(column)
    except TypeError:
        raise ValueError(
            f"Column {name!r} holds lists or records, not single answers. Leave it out of items=."
        ) from None
    if len(values) > 4 * MAX_OPTIONS:
        raise _too_many(name, len(values))
    found = [as_code(value) for value in values.tolist()]
    absent = (BLANKS - set(categories or ())) | set(missing)
    present = [code for code in dict.fromkeys(found) if code not in absent]

    def row(code: Hashable) -> int:
        position = int(np.argmax(positions == found.index(code)))
        return 1 + (position if rows is None else int(rows[position]))

    if categories is not None:
        for code in present:
            if code not in categories:
                raise unknown_code(name, code, row(code), categories)
        codes = [code for code in categories if code in present]
    elif all(map(is_number, present)):
        codes = sorted(present)  # pyright: ignore[reportArgumentType]
    elif not ordered:
        codes = sorted(present, key=str)
    else:
        text = next(code for code in present if not is_number(code))
        raise ValueError(
            f"Column {name!r} holds {text!r} in row {row(text)}, which is not a number. If the "
            "column is no item, name it with id= or leave it out of items=. If this marks a "
            "missing answer, list it in missing=. If answers are words, give their order in "
            "categories=, or list the item in unordered= if they have none."
            + ' If it has a decimal comma, give decimal=",".'
            * is_number(as_code(str(text).replace(",", ".")))
        )
    if len(codes) > MAX_OPTIONS:
        raise _too_many(name, len(codes))
    option = {code: number for number, code in enumerate(codes)}
    numbers = [option.get(code, -1) for code in found]
    if numbers != list(range(len(found))):
        # The appended entry serves position -1, which is how pandas marks an empty cell.
        positions = np.array([*numbers, -1], np.int8)[positions]
    return positions.astype(np.int8, copy=False), tuple(codes)


def _factorize(column: Any) -> tuple[np.ndarray, Any]:
    """`pd.factorize`, but several times faster on a column of small whole numbers."""
    if column.dtype not in (np.float64, np.float32, np.int64, np.int32, np.int8) or not len(column):
        return pd.factorize(column)
    x = np.ascontiguousarray(column)
    if x.dtype.kind == "f":
        # Empty cells become -128. NumPy's fmax may miss R's, which are signalling NaNs.
        with np.errstate(invalid="ignore"):
            small = np.fmax(x, -128, out=np.empty(len(x), np.int8), casting="unsafe")
            empty = np.isnan(x)
            exact = np.array_equal(small == -128, empty) and np.array_equal(small != x, empty)
    else:
        small, exact = x.astype(np.int8), x.min() > -128 and x.max() < 128
    if not exact:
        return pd.factorize(column)
    # Less one, -128 wraps round to the top.
    low, high, raw = int((small - 1).min()) + 1, int(small.max()), bytearray(small.data)
    values = [value for value in range(low, high + 1) if value % 256 in raw]
    if len(values) > MAX_OPTIONS:
        return pd.factorize(column)
    table = np.full(256, -1, np.int8)
    table[values] = range(len(values))
    return np.frombuffer(raw.translate(table.tobytes()), np.int8), np.array(values)


def unknown_code(name: Hashable, code: Hashable, row: int, known: Iterable) -> ValueError:
    return ValueError(
        f"Item {name!r} has the answer {code!r} in row {row}, but its options are "
        f"{listing(known)}. (A model knows only the options that somebody chose.) Recode it or, "
        "if it marks a missing answer, list it in missing=."
    )


def likely_missing_codes(codes: Sequence) -> list:
    """Codes that stand apart from an item's others as -99 does, or a 9 on a scale of 0 to 4."""
    rest = sorted(code for code in codes if is_number(code))
    if len(rest) < 3:
        far = [code for code in rest if (code <= -7 or code >= 66) and _is_customary(code)]
        return far if len(far) == 1 and len(rest) == 2 and sum(rest) else []
    # One negative code among the rest, which a scale such as -2 to 2 does not have.
    if rest[0] < 0 <= rest[1] and (rest[0] != -rest[-1] or rest == [-1, 0, 1]):
        return [rest[0], *likely_missing_codes(rest[1:])]
    # Panel surveys count reasons for no answer down from -1, below a scale that reaches further.
    below = [code for code in rest if code < 0]
    if below and below == list(range(-len(below), 0)) and rest[-1] >= len(below) + 2:
        return [*below, *likely_missing_codes(rest[len(below) :])]
    gaps = [high - low for low, high in pairwise(rest)]
    for cut in (cut for cut, gap in enumerate(gaps) if gap >= 2 * min(gaps)):
        for side in (rest[cut + 1 :], rest[: cut + 1]):
            far = gaps[cut] >= 3 * min(gaps) or side == [9]
            if far and len(side) <= len(rest) - 2 and all(map(_is_customary, side)):
                return side
    return rest[-1:] if gaps[-1] > 4 * (rest[-2] - rest[0]) else []


def _is_customary(code: float) -> bool:
    """Whether surveys use the number for "no answer": 7, 8, 9, 77, 98, 999, or a negative one."""
    return code <= -7 or set(str(code)) <= set("789") or code in (66, 666)


def _too_many(name: Hashable, count: int) -> ValueError:
    return ValueError(
        f"Column {name!r} has {count} different values, and an item has at most {MAX_OPTIONS} "
        "options. If it identifies people, name it with id=; otherwise leave it out of items=. "
        "A table with a row for each answer needs item= and response=, or Responses.from_long."
    )
