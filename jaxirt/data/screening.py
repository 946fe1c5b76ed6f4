"""Deciding each item's options from calibration data, and refusing what cannot be an item."""

import dataclasses
import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from jaxirt.data.codes import code_values, is_number, listing
from jaxirt.data.coding import Coding, Item
from jaxirt.data.missing_codes import likely_missing_codes, on_bipolar_scale, suspicion
from jaxirt.data.notices import notify
from jaxirt.data.responses import Responses

# Undeclared, a column with more distinct values than this is taken for an id or an age.
USUAL_OPTIONS = 15
# And so is one with such a name, whatever its values.
BACKGROUND = re.compile(
    r"(.*[_. ]|response|person|subject)?id|age|sex|gender|group|(sampl\w*[_. ])?weights?|w|wg?t|"
    r"freq(uency)?|count|n",
    re.IGNORECASE,
)
NAME_THE_ITEMS = (
    "Say which columns to fit with items=, or give it its role with id=, group=, frequency= or "
    "weights=."
)


class _Scale(NamedTuple):
    """How many items `use` each code, and the `choices` that most keyed items share."""

    use: Counter
    choices: list

    @classmethod
    def of(cls, data: Responses) -> Self:
        keyed = Counter(code for name in data.key for code in data.codes[name])
        choices = [code for code, count in keyed.items() if 2 * count >= len(data.key)]
        return cls(Counter(chain(*data.codes.values())), choices)


def calibration_coding(
    data: Responses,
    *,
    right_wrong: Collection = (),
    missing_option: bool = False,
    known: Sequence[Item] = (),
) -> Coding:
    """Give each code that somebody chose an option, and refuse columns that cannot be items.

    Keyed items in `right_wrong` get two options. With `missing_option`, an item that somebody left
    out gets a further option for that. Items that are `known` keep their options.
    """
    counted = data
    if data.frequency is not None or data.weights is not None:
        counted = counted.take(data.row_weights() > 0)
    if missing_option:
        counted = counted.take(counted.n_answers() > 0)
    items, faults, used, means = [], [], {}, None
    kept, scale = {item.name: item for item in known}, _Scale.of(data)
    for name, (_, answers) in zip(data.items, counted.by_item(), strict=True):
        if name in kept:
            missing = (*kept[name].missing, *data.missing.get(name, ()))
            items.append(dataclasses.replace(kept[name], missing=missing))
            continue
        # Searching bytes stops at the first hit, which counting does not. A gap, -1, is 0xff.
        raw = answers.tobytes()
        chosen = [code for number, code in enumerate(data.codes[name]) if number in raw]
        fault = _fault(data, name, chosen) or _no_item(data, name, chosen)
        fault = fault or _stray(data, name, chosen, scale)
        if name in data.unordered and name not in data.key:
            if name in right_wrong:
                fault = 'has no order, so only "nominal" fits it. Or give one in categories=.'
            elif not fault:
                means = _option_means(data) if means is None else means
                chosen.sort(key=dict(zip(data.codes[name], means[name], strict=True)).__getitem__)
        if fault:
            faults.append(f"{name!r} {fault}")
            continue
        item = _item(data, name, chosen, name in right_wrong, scale)
        if missing_option and (b"\xff" in raw or len(raw) < len(counted)):
            item = _with_missing_option(item, keyed=name in data.key)
        items.append(item)
        used[name] = chosen
    if faults:
        more = f"\n  and {len(faults) - 20} more" if len(faults) > 20 else ""
        raise ValueError("Some columns cannot be fitted:\n  " + "\n  ".join(faults[:20]) + more)
    notify_unused(used, data.categories, data.missing)
    _notify_open_ends(data, used, scale)
    return Coding(tuple(items), {k: v for k, v in data.roles.items() if k != "group"})


def notify_unused(used: Mapping, categories: Mapping, missing: Mapping) -> None:
    """Name each item's declared codes that are not `used` or, undeclared, the gaps in their run."""
    notices = []
    for name, codes in used.items():
        if name in categories:
            expected = categories[name]
        elif all(isinstance(code, int) for code in codes) and codes[-1] - codes[0] < 2 * len(codes):
            expected = range(codes[0], codes[-1], math.gcd(*(code - codes[0] for code in codes)))
        else:
            continue
        if unused := [x for x in expected if x not in codes and x not in missing.get(name, ())]:
            notices.append(f"{listing(unused)} of {name!r}")
    if notices:
        notify(f"Options that nobody chose are left out of the model: {'; '.join(notices)}.")


def _notify_open_ends(data: Responses, used: Mapping, scale: _Scale) -> None:
    """A reversed item that stops one code short of most may have a shorter scale, or not."""

    def short(codes: list) -> bool:
        beyond = (2 * codes[0] - codes[1], 2 * codes[-1] - codes[-2])
        return any(2 * scale.use[code] >= len(data.items) for code in beyond)

    fixed = {*data.categories, *data.key, *data.unordered}
    own = [name for name in data.reverse if name not in fixed and len(used.get(name, ())) > 2]
    if names := [name for name in own if short(used[name])]:
        notify(
            f"{listing(names)} lacks an end code of the other items, and is reversed between its "
            "own ends. If it has their scale, give categories=, or its sum scores are shifted."
        )


def ordered_item(name: Hashable, codes: list) -> Item:
    """An item whose options are these codes, in this order."""
    option = {code: number for number, code in enumerate(codes)}
    return Item(name, tuple(codes), option, tuple(map(float, code_values(codes))), True)


def _fault(data: Responses, name: Hashable, chosen: list) -> str | None:
    if not chosen:
        return "has no answers. Leave it out of items=."
    if len(chosen) == 1:
        return f"is constant: every answer is {chosen[0]!r}. Leave it out of items=."
    if name in data.key and data.key[name] not in chosen:
        return f"has the key {data.key[name]!r}, but its answers are {listing(chosen)}."
    if name in data.categories:
        return None
    wordy = name in data.key or name in data.unordered
    if wordy and len({str(code).casefold() for code in chosen}) < len(chosen):
        return f"spells an answer in two ways: {listing(chosen)}. Use one."
    suspects = likely_missing_codes(chosen)
    if suspects and not on_bipolar_scale(chosen, data.codes.values()):
        return suspicion(suspects)
    return None


def _no_item(data: Responses, name: Hashable, chosen: list) -> str | None:
    """Signs of an id, an age or a weight, in a column that nobody named as an item."""
    if data.items_named or name in data.key or name in data.reverse:
        return None
    if len(chosen) > USUAL_OPTIONS and name not in data.categories:
        return f"has {len(chosen)} different values, like an id or an age. {NAME_THE_ITEMS}"
    if BACKGROUND.fullmatch(str(name)):
        # Among items that are lettered, n and w are two more.
        lettered = len(str(name)) == 1 and sum(len(str(x)) == 1 for x in data.items) > 13
        # One list of categories for all columns says nothing about this one.
        lists = {data.categories.get(other) for other in data.items}
        if not lettered and not (name in data.categories and len(lists) > 1):
            return f"has the name of a column that is no item. {NAME_THE_ITEMS}"
    if name in data.categories:
        return None
    if all(map(is_number, chosen)) and any(isinstance(code, float) for code in chosen):
        steps = np.diff(chosen) / np.diff(chosen).min()
        if np.abs(steps - steps.round()).max() > 0.1 or steps.sum() > 3 * len(chosen):
            return f"holds uneven fractions, {listing(chosen, 6)}, like a weight. {NAME_THE_ITEMS}"
    return None


def _stray(data: Responses, name: Hashable, chosen: list, scale: _Scale) -> str | None:
    """A code that lies off a run of whole numbers: beyond a gap that no item fills, or between."""
    free = name in data.categories or name in data.key or name in data.unordered
    if free or len(chosen) < 3:
        return None
    *run, top = chosen
    # One skipped code may be a way of scoring, as in 0, 1, 2, 4, unless the next is a usual one.
    apart = top > run[-1] + (1 if top in (7, 8, 9) else 2)
    unbroken = apart and len(run) > 2 and isinstance(top, int) and (np.diff(run) == 1).all()
    if unbroken and not any(is_number(x) and run[-1] < x < top for x in scale.use):
        return suspicion([top]) if len(data.items) > 2 else None
    fractions = [code for code in chosen if isinstance(code, float)]
    if len(fractions) == 1 and fractions[0] % 0.5 and 2 * scale.use[fractions[0]] < len(data.items):
        return (
            f"holds {fractions[0]!r} among whole numbers, like a mean put in for missing answers. "
            "Leave those cells empty or, if it is an answer, list it in categories=."
        )
    return None


def _option_means(data: Responses) -> dict[Hashable, np.ndarray]:
    """Where the people who chose each code stand, on the first axis of a correspondence analysis.

    The axis rises with the items that have an order; without any, towards its longer tail.
    """
    some = data.take(np.arange(0, len(data), 1 + len(data) // 50_000))
    answers, weights = some.answers, some.row_weights()
    sizes = [len(data.codes[name]) + 1 for name in data.items]
    place, given = np.random.default_rng(0).normal(size=len(some)), (answers >= 0).sum(0)
    means = []
    for _ in range(60):
        place -= np.average(place, weights=weights * given)
        place /= np.abs(place).max() or 1
        means = [
            np.bincount(row + 1, weights * place, n) / np.bincount(row + 1, weights, n).clip(1e-12)
            for row, n in zip(answers, sizes, strict=True)
        ]
        place = sum(x[row + 1] * (row >= 0) for x, row in zip(means, answers, strict=True))
        place /= given.clip(min=1)
    trend = sum(
        (x[-1] - x[1]) * (-1 if name in data.reverse else 1)
        for name, x in zip(data.items, means, strict=True)
        if len(x) > 2 and name not in data.unordered and name not in data.key
    )
    sign = np.sign(trend or weights @ place**3) or 1
    return {name: sign * x[1:] for name, x in zip(data.items, means, strict=True)}


def _item(data: Responses, name: Hashable, chosen: list, right_wrong: bool, scale: _Scale) -> Item:
    missing = data.missing.get(name, ())
    if name in data.key and right_wrong:
        # A distractor that nobody has chosen yet is still a wrong answer.
        others = [code for code in scale.choices if code not in missing]
        codes = data.categories.get(name, (*data.codes[name], *others))
        option = {code: int(code == data.key[name]) for code in codes}
        return Item(name, ("wrong", "right"), option, (0.0, 1.0), True, missing)
    declared = chosen if name in data.unordered else data.categories.get(name, chosen)
    declared = [code for code in declared if code not in missing]
    values = code_values(declared)
    if name in data.reverse:
        chosen, values = chosen[::-1], [values[0] + values[-1] - value for value in values]
    scores = [
        code == data.key[name] if name in data.key else values[declared.index(code)]
        for code in chosen
    ]
    option = {code: number for number, code in enumerate(chosen)}
    return Item(
        name,
        tuple(chosen),
        option,
        tuple(map(float, scores)),
        name not in data.key and name not in data.unordered,
        missing,
        name in data.reverse,
    )


def _with_missing_option(item: Item, *, keyed: bool) -> Item:
    """An omitted test question earns nothing; an omitted rating says nothing about the sum."""
    return dataclasses.replace(
        item,
        labels=(*item.labels, "(missing)"),
        option=item.option | {None: len(item.labels)},
        scores=(*item.scores, 0.0 if keyed else np.nan),
        ordered=False,
    )
