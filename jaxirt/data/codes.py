"""One column's codes: finding them, ordering them and refusing those that cannot be answers."""

import math
import numbers
import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

MAX_OPTIONS = 101
# How a missing answer is written as text, unless it is declared as a category. "None" is not among
# them: it is the first option of many symptom scales.
BLANKS = frozenset({"", ".", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "#NULL!"})
_PLAIN = frozenset(map(np.dtype, ("float64", "float32", "int64", "int32", "int8")))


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
    if unknown := [x for x in names if not (isinstance(x, Hashable) and x in present)]:
        raise ValueError(f"{problem}: {listing(unknown)}. There are {listing(known, 40)}.")


def whole_number(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return int(value)


def refuse_repeats(names: Any) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"Column {listing(repeated)} is named more than once. Use each name once.")


def declared_order(column: Any) -> tuple | None:
    """The codes of an ordered categorical, from lowest to highest."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return tuple(map(as_code, column.dtype.categories))
    return None


def in_order(codes: Collection, declared: Sequence | None = None) -> tuple:
    """As declared, or else sorted: as numbers if all are, and otherwise as text."""
    if declared is not None:
        return tuple(code for code in declared if code in codes)
    return tuple(sorted(codes, key=None if all(map(is_number, codes)) else str))


def code_values(codes: Sequence) -> Sequence:
    """What codes count as: themselves if they are rising numbers, or else their rank."""
    rising = all(map(is_number, codes)) and list(codes) == sorted(codes)
    return codes if rising else range(len(codes))


def find_codes(
    name: Hashable,
    column: Any,
    *,
    categories: Collection | None,
    missing: Sequence,
    ordered: bool = True,
    rows: np.ndarray | None = None,
    limit: float = math.inf,
) -> tuple[np.ndarray, list, list]:
    """Each cell's place among the codes found, -1 if it is empty; those codes; and the answers.

    The answers are the codes that do not mark a missing one. They must be among the `categories`
    or, if `ordered` without any, numbers. `rows` are the cells' places in their table.
    """
    try:
        positions, values = _factorize(column)
    except TypeError:
        raise ValueError(
            f"Column {name!r} holds lists or records, not single answers. Leave it out of items=."
        ) from None
    if len(values) > limit:
        raise _too_many(name, len(values))
    found = [as_code(value) for value in values]
    absent = (BLANKS - set(categories or ())) | set(missing)
    answers = [code for code in dict.fromkeys(found) if code not in absent]

    def row(code: Hashable) -> int:
        position = int(np.argmax(positions == found.index(code)))
        return 1 + (position if rows is None else int(rows[position]))

    for code in answers:
        if categories is not None and code not in categories:
            raise unknown_code(name, code, row(code), categories)
        if categories is None and ordered and not is_number(code):
            raise _not_a_number(name, code, row(code))
    return positions, found, answers


def encode(
    name: Hashable,
    column: Any,
    *,
    categories: Sequence | None,
    missing: Sequence,
    ordered: bool,
    rows: np.ndarray | None = None,
) -> tuple[np.ndarray, tuple]:
    """A column's option numbers, -1 where missing, and the codes that occur, in order."""
    # The limit leaves room for several spellings of each code.
    positions, found, answers = find_codes(
        name,
        column,
        categories=categories,
        missing=missing,
        ordered=ordered,
        rows=rows,
        limit=4 * MAX_OPTIONS,
    )
    codes = in_order(answers, categories)
    if len(codes) > MAX_OPTIONS:
        raise _too_many(name, len(codes))
    option = {code: number for number, code in enumerate(codes)}
    numbers = [option.get(code, -1) for code in found]
    if numbers != list(range(len(found))):
        # The appended entry serves position -1, which is how pandas marks an empty cell.
        positions = np.array([*numbers, -1], np.int8)[positions]
    return positions.astype(np.int8, copy=False), codes


def _factorize(column: Any) -> tuple[np.ndarray, list]:
    """`pd.factorize`, but several times faster on a column of small whole numbers."""
    plain = column.dtype in _PLAIN and len(column)
    if plain and (small := _as_int8(np.ascontiguousarray(column))) is not None:
        # Less one, -128 wraps round to the top.
        low, high, raw = int((small - 1).min()) + 1, int(small.max()), bytearray(small.data)
        values = [value for value in range(low, high + 1) if value % 256 in raw]
        if len(values) <= MAX_OPTIONS:
            found = bytes([value % 256 for value in (*values, -128)])
            table = bytes.maketrans(found, bytes([*range(len(values)), 255]))
            return np.frombuffer(raw.translate(table), np.int8), values
    positions, distinct = pd.factorize(column)
    return positions, distinct.tolist()


def _as_int8(x: np.ndarray) -> np.ndarray | None:
    """With -128 for an empty cell; None if that would lose anything."""
    if x.dtype.kind != "f":
        return x.astype(np.int8) if x.min() > -128 and x.max() < 128 else None
    # NumPy's fmax may miss R's empty cells, which are signalling NaNs.
    with np.errstate(invalid="ignore"):
        small = np.fmax(x, -128, out=np.empty(len(x), np.int8), casting="unsafe")
        exact = (small == -128).tobytes() == np.isnan(x).tobytes() == (small != x).tobytes()
    return small if exact else None


def unknown_code(name: Hashable, code: Hashable, row: int, known: Iterable) -> ValueError:
    return ValueError(
        f"Item {name!r} has the answer {code!r} in row {row}, but its options are "
        f"{listing(known)}. (A model knows only the options that somebody chose.) Recode it or, "
        "if it marks a missing answer, list it in missing=."
    )


def _not_a_number(name: Hashable, code: Hashable, row: int) -> ValueError:
    comma = is_number(as_code(str(code).replace(",", ".")))
    return ValueError(
        f"Column {name!r} holds {code!r} in row {row}, which is not a number. If the column is no "
        "item, name it with id= or leave it out of items=. If this marks a missing answer, list it "
        "in missing=. If answers are words, give their order in categories= or, for the nominal "
        "model in Python, list the item in unordered=."
        + (' If it has a decimal comma, give decimal=",".' if comma else "")
    )


def _too_many(name: Hashable, count: int) -> ValueError:
    return ValueError(
        f"Column {name!r} has {count} different values, and an item has at most {MAX_OPTIONS} "
        "options. If it identifies people, name it with id=; otherwise leave it out of items=. "
        "A table with a row for each answer needs item= and response=, or Responses.from_long."
    )
