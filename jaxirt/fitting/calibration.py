"""`fit`: parametric item response models by marginal likelihood."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from jaxirt import core
from jaxirt.core.families.links import Link
from jaxirt.data import packing
from jaxirt.data.codes import listing
from jaxirt.data.notices import notify
from jaxirt.data.responses import as_responses
from jaxirt.data.screening import calibration_coding
from jaxirt.fitting import constraints, engine, identification, orientation
from jaxirt.fitting import families as named
from jaxirt.fitting.axes import NormalAxis
from jaxirt.fitting.factors import parse_factors
from jaxirt.fitting.parametric import ParametricFit
from jaxirt.fitting.plans import first_plan
from jaxirt.fitting.precision import float64
from jaxirt.fitting.priors import parse_priors
from jaxirt.fitting.problems import set_up
from jaxirt.fitting.progress import advance, progress
from jaxirt.fitting.slots import Selector, Slots


@float64
def fit(
    data: Any,
    model: named.Family | Mapping = "graded",
    *,
    link: Link = "logit",
    factors: int | Mapping = 1,
    invariant: Literal["all"] | Sequence = "all",
    fixed: Mapping[Selector, float] | None = None,
    equal: Sequence[Sequence[Selector]] = (),
    free: Sequence[Selector] = (),
    anchors: ParametricFit | None = None,
    priors: Literal["default"] | Mapping | None = "default",
    algorithm: Literal["quasi-newton", "em"] = "quasi-newton",
) -> ParametricFit:
    """Calibrate items by marginal maximum likelihood.

    Parameters are named `(item or factor, parameter, level, group)`, as in the fit's tables. The
    last two may be left out, and None stands for every one.

    Args:
        data: `Responses`, a DataFrame or an array.
        model: "rasch", "1pl", "2pl", "3pl", "4pl", "graded", "pcm", "gpcm", "nominal", a family of
            your own, or `{item: model}`. On binary items, "graded" is the 2PL.
        link: "logit" or "probit", for binary and graded items.
        factors: A number of exploratory factors, or `{factor: [items]}` for correlated ones.
        invariant: The items whose parameters all groups share.
        fixed: `{parameter: value}`.
        equal: Lists of parameters that are equal, level by level.
        free: Means, variances or covariances to estimate, besides those that are by default.
        anchors: A fit whose items keep their values here, and put the rest on their scale.
        priors: `{parameter or its name: prior}`, on top of Beta(5, 17) for guessing and Beta(18, 2)
            for ceilings. None turns all priors off.
        algorithm: "quasi-newton" or "em".

    >>> import jaxirt
    >>> result = jaxirt.fit(jaxirt.simulated_depression_scale())
    >>> result.converged, result.n_parameters
    (True, 36)
    """
    if algorithm not in engine.ALGORITHMS:
        raise ValueError(
            f"algorithm must be one of {listing(engine.ALGORITHMS)}, not {algorithm!r}."
        )
    data = as_responses(data)
    items = list(data.items)
    structure = parse_factors(factors, items)
    known = {} if anchors is None else anchors.as_anchors(items, link, structure.names)
    families = named.parse_families(model, items)
    families = [
        known[name].family if name in known else f for name, f in zip(items, families, strict=True)
    ]
    coding = calibration_coding(
        data,
        right_wrong=[name for name, f in zip(items, families, strict=True) if f != "nominal"],
        known=[anchor.item for anchor in known.values()],
    )
    if data.groups:
        coding = dataclasses.replace(coding, roles=data.roles, groups=data.groups)
    named.require_binary(families, coding)
    shared = constraints.invariant_items(invariant, items)

    with progress("Fitting", 3) as bar:
        setup = set_up(data, coding, structure, named.Builder.of(families, link), shared=shared)
        slots, patterns = setup.slots, setup.people.patterns
        constraints.constrain(
            slots,
            families=families,
            invariant=shared,
            anchors={k: v for anchor in known.values() for k, v in anchor.values.items()},
            fixed=fixed,
            equal=equal,
            free=free,
        )
        parameters, u = slots.parameters()
        penalty, u = parse_priors(priors, slots, u)
        identification.require_identified(slots, has_priors=penalty is not None)
        own = [
            name for name, held in zip(items, shared, strict=True) if not held and name not in known
        ]
        identification.require_every_option(coding, data, own)
        plan = first_plan(coding, structure, patterns)
        rule = plan.rule(parameters.template, patterns)
        problem = core.Problem(parameters, patterns, rule, penalty, plan.probe())
        advance(bar)
        estimate = engine.estimate(setup, problem, plan, u, bar, algorithm)
        mirrored = orientation.mirrored(slots, estimate.u)
        if mirrored is not None and not _signed(penalty, mirrored != estimate.u):
            rule = estimate.plan.rule(slots.model(slots.values_at(mirrored)), patterns)
            problem = dataclasses.replace(problem, rule=rule)
            estimate = engine.estimate(setup, problem, estimate.plan, mirrored, bar, algorithm)

    if estimate.trouble:
        notify(f"The fit has not converged: {estimate.trouble}.")
    negative = _negative(slots, estimate.u, setup.trend, families)
    orientation.notice_reversed(orientation.reversed_items(slots, negative))
    axis = NormalAxis.of(estimate.step.model)
    return ParametricFit(
        grouped=estimate.step.model,
        coding=coding,
        factors=structure,
        data=data,
        axis=axis,
        n_persons=packing.n_persons(patterns),
        n_parameters=estimate.n_free,
        estimate=estimate,
        stopped="",
        plan=estimate.plan,
        families=families,
        link=link,
        unit=axis.sd if anchors is None and "unit" in map(named.slopes, families) else 1.0,
    )


def _signed(penalty: core.Priors | None, changed: np.ndarray) -> bool:
    """Whether a prior cares about the sign of a changed parameter."""
    return penalty is not None and bool(np.asarray(penalty.kind)[changed].any())


def _negative(slots: Slots, u: np.ndarray, trend: np.ndarray, families: list) -> np.ndarray:
    """Negative slopes or, where a constraint hides them, clearly negative starting values."""
    constrained = np.array([named.slopes(family) != "free" for family in families])[slots.item]
    return np.where(constrained, trend[slots.item, slots.factor] < -0.2, slots.values_at(u) < 0)
