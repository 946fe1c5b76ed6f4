"""Numbers that look like undeclared codes for a missing answer."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from jaxirt.data.codes import as_code, is_number, listing


def suspicion(suspects: Sequence, cure: str = "list it in categories=") -> str:
    """What a column does wrong, to follow its name. The `cure` is for a false alarm."""
    return (
        f"holds {listing(suspects)}, which looks like a code for a missing answer. List it in "
        f"missing=. If it is an answer, {cure}."
    )


def likely_missing_codes(codes: Sequence) -> list:
    """On a rating scale: codes that stand apart as -99 does, or a 9 above 0 to 4."""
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


def outlying_codes(values: np.ndarray) -> list:
    """The same among three or more sorted counts or measurements, whose tails have honest gaps."""
    if values[0] < 0 <= values[1] and values[0].is_integer():
        low = [as_code(values[0])]
    else:
        low = [-x for x in reversed(_far_above(-values[::-1], "[789]|77|88|9+[789]"))]
    return low + _far_above(values, "9+[789]")


def _far_above(values: np.ndarray, customary: str) -> list:
    """The highest values, if all look `customary` and are over three times any other."""
    top = [as_code(x) for x in values[2:][-6:].tolist()]
    for k in range(len(top), 0, -1):
        if top[-k] > 3 * values[-k - 1] and all(re.fullmatch(customary, str(x)) for x in top[-k:]):
            return top[-k:]
    return []


def _is_customary(code: float) -> bool:
    """Whether surveys use the number for "no answer": 7, 8, 9, 77, 98, 999, or a negative one."""
    return code <= -7 or set(str(code)) <= set("789") or code in (66, 666)
