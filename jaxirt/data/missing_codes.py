"""Numbers that look like undeclared codes for a missing answer."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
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
    gaps = [high - low for low, high in pairwise(rest)]
    below = [code for code in rest if code < 0]
    if below and _are_reasons(below, rest[len(below) :]):
        return [*below, *likely_missing_codes(rest[len(below) :])]
    for cut in (cut for cut, gap in enumerate(gaps) if gap >= 2 * min(gaps)):
        for side in (rest[cut + 1 :], rest[: cut + 1]):
            far = gaps[cut] >= 3 * min(gaps) or side == [9] or (rest[0] == 1 and len(side) > 1)
            if far and len(side) <= len(rest) - 2 and all(map(_is_customary, side)):
                return side
    return rest[-1:] if gaps[-1] > 4 * (rest[-2] - rest[0]) else []


def on_bipolar_scale(codes: Sequence, items: Collection[tuple]) -> bool:
    """Whether the codes are most of a scale such as -3 to 3, which half the `items` use in full."""
    return any(
        2 * count >= len(items)
        and all(map(is_number, scale))
        and not likely_missing_codes(scale)
        and set(codes) < set(scale) == {-code for code in scale}
        and 3 * len(codes) >= 2 * len(scale)
        for scale, count in Counter(items).most_common(2)
    )


def outlying_codes(values: np.ndarray, counts: np.ndarray) -> list:
    """The same among three or more sorted counts or measurements, whose tails have honest gaps."""
    below = values[values < 0]
    few = 0 < len(below) <= np.clip(len(values) // 6, 1, 4) and (below == below.round()).all()
    if few and not _tail_crosses_zero(values, counts):
        low = [as_code(x) for x in below.tolist()]
    else:
        low = [-x for x in reversed(_far_above(-values[::-1], "[789]|77|88|9+[789]"))]
    return low + _far_above(values, "9+[789]|77+|88+")


def blatant_codes(values: np.ndarray) -> list:
    """Those that not even a heavy tail explains, such as 999 where the rest stay below 100."""
    return _far_above(values, "9{2,}[789]|7{3,}|8{3,}", 10)


def codes_beyond(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Which new values look like codes, and lie twice as far out as a fit's `low` and `high`."""
    far = np.unique(values[(values < 2 * low) | (values > 2 * high)]).tolist()
    customary = "-[789]|-?(9+[789]|77+|88+)"
    return np.isin(values, [x for x in far if re.fullmatch(customary, f"{x:.15g}")])


def _tail_crosses_zero(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the negative values go on from a thin tail above zero, and are not usual codes."""
    below, middle = values < 0, values[np.searchsorted(counts.cumsum(), counts.sum() / 2)]
    near = counts[~below & (values <= max(-values[0], middle / 4))].sum()
    usual = all(re.fullmatch("-([12789]|9+[789]|77+|88+)", f"{x:.0f}") for x in values[below])
    return not usual and counts[below].sum() <= near <= counts.sum() / 4


def _are_reasons(below: list, scale: list) -> bool:
    """Whether negative codes are a survey's reasons for no answer, or half of a bipolar scale."""
    if len(scale) < 2 or not all(isinstance(code, int) and code >= -9 for code in below):
        return False
    unbroken = below == list(range(-len(below), 0))
    if unbroken and scale[-1] >= len(below) + 2:
        return True
    if scale[0] == 0:
        return not unbroken and scale == list(range(len(scale))) and abs(below[0] + scale[-1]) > 1
    # A scale that skips 0 is taken for one only in full. Yes and no, 1 and 2, are commoner still.
    mirrored = below == [-code for code in reversed(scale)] and scale != [1, 2]
    return scale == list(range(1, len(scale) + 1)) and not mirrored


def _far_above(values: np.ndarray, customary: str, times: int = 3) -> list:
    """The highest values, if all look `customary` and are so many `times` any other."""
    top = [as_code(x) for x in values[2:][-6:].tolist()]
    for k in range(len(top), 0, -1):
        if top[-k] > times * values[-k - 1] and all(
            re.fullmatch(customary, str(x)) for x in top[-k:]
        ):
            return top[-k:]
    return []


def _is_customary(code: float) -> bool:
    """Whether surveys use the number for "no answer": 7, 8, 9, 77, 98, 999, or a negative one."""
    return code <= -7 or set(str(code)) <= set("789") or code in (66, 666)
