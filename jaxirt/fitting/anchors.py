"""Items that keep the values of an earlier calibration."""

from typing import Any, NamedTuple

from jaxirt.core.families.links import Link
from jaxirt.data.codes import listing
from jaxirt.data.coding import Item
from jaxirt.fitting import families as named
from jaxirt.fitting.parametric import ParametricFit
from jaxirt.fitting.slots import Selector


class Anchor(NamedTuple):
    item: Item
    family: named.Family
    values: dict[Selector, float]


def parse_anchors(source: Any, items: list, link: Link, factors: tuple) -> dict[Any, Anchor]:
    """By name, those of the source's items that are among `items` and have all their options."""
    if source is None:
        return {}
    if not isinstance(source, ParametricFit):
        raise ValueError(
            f"anchors must be a model from fit, from_parameters or load, not a "
            f"{type(source).__name__}. To share items between groups, list them in invariant=."
        )
    coding, own_factors = source.coding, source.factors.names
    if (link, len(factors), len(coding.groups)) != (source.link, len(own_factors), 1):
        raise ValueError(
            f"Anchors need the same link and number of factors as the new fit ({source.link!r} "
            f"and {len(own_factors)} here), and one group, which anchors.group(label) selects."
        )
    wanted = set(items) - {coding.names[j] for _, j, _ in coding.unseen}
    anchors = {
        item.name: Anchor(item, named.base(family), {})
        for item, family in zip(coding.items, source.families, strict=True)
        if item.name in wanted
    }
    if not anchors:
        raise ValueError(f"The data have none of the anchors: {listing(coding.names)}.")
    # Factors are matched by name if the names are the same, and otherwise in order.
    same = set(own_factors) == set(factors)
    renamed = {} if same else dict(zip(own_factors, factors, strict=True))
    estimates = source.parameters(errors=False)
    for _, name, parameter, level, value, _ in estimates.itertuples(index=False):
        if name in anchors and parameter != "difficulty":
            *option, factor = level.split(":")
            if parameter == "slope" and factor in renamed:
                level = ":".join([*option, renamed[factor]])
            anchors[name].values[name, parameter, level] = value
    return anchors
