"""Deciding each item's options from calibration data, and refusing what cannot be an item."""

import dataclasses
import math
from collections.abc import Collection, Hashable, Sequence

import numpy as np

from jaxirt.data.codes import is_number, likely_missing_codes, listing
from jaxirt.data.coding import Coding, Item
from jaxirt.data.notices import notify
from jaxirt.data.responses import Responses

# Undeclared, a column with more distinct values than this is taken for an id or an age.
USUAL_OPTIONS = 15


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
    counted = data.answers
    if data.frequency is not None or data.weights is not None:
        counted = counted[:, data.row_weights() > 0]
    if missing_option:
        counted = counted[:, (counted >= 0).any(0)]
    items, faults, notices, kept = [], [], [], {item.name: item for item in known}
    for name, answers in zip(data.items, counted, strict=True):
        if name in kept:
            missing = (*kept[name].missing, *data.missing.get(name, ()))
            items.append(dataclasses.replace(kept[name], missing=missing))
            continue
        raw = answers.tobytes()
        chosen = [code for number, code in enumerate(data.codes[name]) if number in raw]
        fault = _fault(data, name, chosen)
        if fault:
            faults.append(f"{name!r} {fault}")
            continue
        item = _item(data, name, chosen, name in right_wrong)
        if missing_option and b"\xff" in raw:
            item = _with_missing_option(item, keyed=name in data.key)
        items.append(item)
        notices += _unused(data, name, chosen)
    if faults:
        more = f"\n  and {len(faults) - 20} more" if len(faults) > 20 else ""
        raise ValueError("Some columns cannot be fitted:\n  " + "\n  ".join(faults[:20]) + more)
    if notices:
        notify(f"Options that nobody chose are left out of the model: {'; '.join(notices)}.")
    return Coding(tuple(items), {k: v for k, v in data.roles.items() if k != "group"})


def ordered_item(name: Hashable, codes: list) -> Item:
    """An item whose options are these codes, in this order."""
    option = {code: number for number, code in enumerate(codes)}
    return Item(name, tuple(codes), option, tuple(map(float, _code_values(codes))), True)


def _code_values(codes: list) -> Sequence:
    """What codes add to a sum score: themselves if they are rising numbers, or else their rank."""
    return codes if all(map(is_number, codes)) and codes == sorted(codes) else range(len(codes))


def _fault(data: Responses, name: Hashable, chosen: list) -> str | None:
    if not chosen:
        return "has no answers. Leave it out of items=."
    if len(chosen) == 1:
        return f"is constant: every answer is {chosen[0]!r}. Leave it out of items=."
    if name in data.key and data.key[name] not in chosen:
        return f"has the key {data.key[name]!r}, but its answers are {listing(chosen)}."
    if name in data.categories:
        return None
    if name in data.key and len({str(code).casefold() for code in chosen}) < len(chosen):
        return f"spells an answer in two ways: {listing(chosen)}. Use one."
    if suspects := likely_missing_codes(chosen):
        return (
            f"holds {listing(suspects)}, which looks like a code for a missing answer. List it in "
            "missing=, or in categories= if it is an answer."
        )
    if len(chosen) > USUAL_OPTIONS and not data.items_named:
        return (
            f"has {len(chosen)} different values, like an id or an age. Name it with id=, or say "
            "which columns to fit with items=."
        )
    return None


def _item(data: Responses, name: Hashable, chosen: list, right_wrong: bool) -> Item:
    missing = data.missing.get(name, ())
    if name in data.key and right_wrong:
        codes = data.categories.get(name, data.codes[name])
        option = {code: int(code == data.key[name]) for code in codes}
        return Item(name, ("wrong", "right"), option, (0.0, 1.0), True, missing)
    declared = [code for code in data.categories.get(name, chosen) if code not in missing]
    values = _code_values(declared)
    if name in data.reverse:
        chosen, declared = chosen[::-1], declared[::-1]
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
        name not in data.key,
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


def _unused(data: Responses, name: Hashable, chosen: list) -> list[str]:
    """Declared codes that nobody chose or, undeclared, the gaps in a run of whole numbers."""
    if name in data.categories:
        expected = data.categories[name]
    elif all(isinstance(code, int) for code in chosen) and chosen[-1] - chosen[0] < 2 * len(chosen):
        expected = range(chosen[0], chosen[-1], math.gcd(*(c - chosen[0] for c in chosen)))
    else:
        return []
    unused = [c for c in expected if c not in chosen and c not in data.missing.get(name, ())]
    return [f"{listing(unused)} of {name!r}"] if unused else []
