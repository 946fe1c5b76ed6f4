"""The options of a parametric fit, checked, and turned into parameters and a penalty."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxirt import core
from jaxirt.data.coding import Coding
from jaxirt.data.responses import Responses
from jaxirt.data.screening import calibration_coding
from jaxirt.fitting import constraints, identification, unseen
from jaxirt.fitting import families as named
from jaxirt.fitting.anchors import Anchor, parse_anchors
from jaxirt.fitting.factors import Factors, parse_factors
from jaxirt.fitting.priors import are_informative, parse_priors
from jaxirt.fitting.slots import Slots

DEFAULTS = {
    "model": "graded",
    "link": "logit",
    "factors": 1,
    "invariant": "all",
    "fixed": None,
    "equal": (),
    "free": (),
    "anchors": None,
    "priors": "default",
}


class Constrained(NamedTuple):
    parameters: core.ParameterMap
    start: np.ndarray
    penalty: core.Priors | None


@dataclasses.dataclass(frozen=True)
class Specification:
    """`options` are those of `fit`. `known` holds the anchors, and `shared` the invariant items."""

    options: dict[str, Any]
    families: list[named.Family]
    builder: named.Builder
    factors: Factors
    shared: np.ndarray
    known: dict[Any, Anchor]

    @classmethod
    def of(cls, items: Sequence, **options: Any) -> Specification:
        if unknown := set(options) - set(DEFAULTS):
            raise TypeError(f"A model has no option {min(unknown)!r}. See jaxirt.fit.")
        items, options = list(items), DEFAULTS | options
        factors = parse_factors(options["factors"], items)
        link, given = options["link"], named.parse_families(options["model"], items)
        known = parse_anchors(options["anchors"], items, link, factors.names)
        families = [
            known[name].family if name in known else family
            for name, family in zip(items, given, strict=True)
        ]
        shared = constraints.invariant_items(options["invariant"], items)
        return cls(options, families, named.Builder.of(families, link), factors, shared, known)

    def coding(self, data: Responses) -> Coding:
        families = zip(data.items, self.families, strict=True)
        coding = calibration_coding(
            data,
            right_wrong={name for name, family in families if family != "nominal"},
            known=[anchor.item for anchor in self.known.values()],
        )
        named.require_binary(self.families, coding)
        if not data.groups:
            return coding
        coding = dataclasses.replace(coding, roles=data.roles, groups=data.groups)
        return unseen.marked(coding, data, self.families, self.shared, self.known, self.options)

    def constrain(self, slots: Slots, data: Responses) -> Constrained:
        """Put the constraints on the slots."""
        constraints.constrain(
            slots,
            families=self.families,
            invariant=self.shared,
            anchors={k: v for anchor in self.known.values() for k, v in anchor.values.items()},
            **{name: self.options[name] for name in ("fixed", "equal", "free")},
        )
        unseen.settle(slots, self.families)
        parameters, u = slots.parameters()
        penalty, u = parse_priors(self.options["priors"], slots, u)
        identification.require_identified(slots, has_priors=are_informative(penalty))
        pairs = zip(data.items, self.shared, strict=True)
        own = [name for name, held in pairs if not held and name not in self.known]
        identification.require_every_option(slots.coding, data, own)
        return Constrained(parameters, u, penalty)
