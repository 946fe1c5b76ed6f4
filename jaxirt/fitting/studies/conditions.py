"""The cells of a study: how each makes its data, and what it fits to them."""

import copy
import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from jaxirt import core
from jaxirt.data.codes import listing
from jaxirt.data.coding import Coding
from jaxirt.data.responses import Responses
from jaxirt.fitting import families as named
from jaxirt.fitting.calibration import fit
from jaxirt.fitting.cycles import default_bins
from jaxirt.fitting.parametric import ParametricFit
from jaxirt.fitting.results import Fit
from jaxirt.fitting.simulation import draw, members
from jaxirt.fitting.specification import Specification
from jaxirt.fitting.studies.fingerprints import fingerprint, rounded
from jaxirt.fitting.studies.loop import Loop
from jaxirt.fitting.studies.many import fit_blocks
from jaxirt.fitting.studies.outcomes import Outcomes
from jaxirt.fitting.studies.stacks import Hardware
from jaxirt.fitting.surprisal import SurprisalFit, fit_surprisal

# Makes the replications with these numbers: their rows in one table, and their traits if known.
Source = Callable[[range], tuple[Responses, np.ndarray | None]]


@dataclasses.dataclass(frozen=True)
class Condition:
    """`model` is the options of `fit`, or a function from data to a fit."""

    labels: dict[str, Any]
    truth: Fit
    source: Source
    model: dict | Callable
    statistic: Callable | None
    missing: Any = None

    @functools.cached_property
    def stacked(self) -> Specification | None:
        """The model, if the replications can share one program."""
        if not isinstance(self.model, dict):
            return None
        model = Specification.of(self.truth.coding.names, **self.model)
        return model if self.statistic is None and len(model.factors) == 1 else None

    def fit(self, data: Responses, count: int, hardware: Hardware) -> Outcomes:
        model = self.model
        if isinstance(model, dict):
            if self.stacked:
                try:
                    return fit_blocks(data, count, model, hardware)
                except ValueError:
                    # If an item is constant in the whole block, say, each fit gets its own refusal.
                    if _has_coding(self.stacked, data):
                        raise
            model = functools.partial(fit, **model, precision=hardware.precision)
        return Loop(data, count, lambda own: _towards(self.truth, model(own)), self.statistic)

    def fingerprint(self, *settings: Any) -> str:
        """Changes with the first replication's data, the fitted model and the settings."""
        data, theta = self.source(range(1))
        made = data, None if theta is None else rounded(theta), self.truth, self.missing
        return fingerprint((made, self.model, self.statistic, settings))


def grid(
    truth: Any,
    n: Any,
    model: Any,
    trait: Any,
    missing: Any,
    seed: int,
    statistic: Any,
    options: dict,
) -> list[Condition]:
    """Every combination of the levels."""
    truths = _levels(truth, ())
    if strays := [x for _, x in truths if not isinstance(x, Fit)]:
        raise ValueError(
            f"A study's truth must be a parametric or surprisal fit, not "
            f"{type(strays[0]).__name__}."
        )
    items = {name for _, x in truths for name in x.coding.names}
    groups = {label for _, x in truths for label in x.coding.groups}
    factors = {
        "true_model": truths,
        "n": _levels(n, groups),
        "trait": _levels(trait, groups),
        "missing": _levels(missing, items),
        "model": _levels(model, items),
    }
    conditions = []
    for cell in itertools.product(*factors.values()):
        names, (true, size, population, omissions, fitted) = zip(*cell, strict=True)
        labels = {key: name for key, name in zip(factors, names, strict=True) if name is not None}
        source = simulated(true, members(true, size), seed, population, omissions)
        fitted = fitter(true, fitted, options)
        conditions.append(Condition(labels, true, source, fitted, statistic, omissions))
    return conditions


def simulated(truth: Fit, membership: np.ndarray, seed: int, trait: Any, missing: Any) -> Source:
    """Replication r is `simulate(..., seed=(seed, r))`, under the model's own option labels."""
    coding = truth.coding
    # An omission that has an option of its own goes back to being a missing answer.
    labels = {i.name: i.labels[: i.option.get(None)] for i in coding.items}
    keys = {i.name: i.key for i in coding.items if i.key is not None}
    # A nominal model keeps its order of options, whose first is the reference. Curves have none.
    loose = [i.name for i in coding.items if not (i.ordered or i.name in keys or None in i.option)]
    declared = {
        "categories": labels,
        "key": keys,
        "unordered": loose * isinstance(truth, SurprisalFit),
    }

    def source(numbers: range) -> tuple[Responses, np.ndarray]:
        samples = [draw(truth, membership, (seed, r), trait, missing) for r in numbers]
        options = np.concatenate([sample.options for sample in samples], axis=1)
        columns = {
            name: pd.Categorical.from_codes(np.where(row < len(own), row, -1), pd.Index(own))
            for (name, own), row in zip(labels.items(), options, strict=True)
        }
        group = "(group)" if len(coding.groups) > 1 else None
        if group:
            codes = np.tile(membership, len(numbers))
            columns[group] = pd.Categorical.from_codes(codes, pd.Index(coding.groups))
        data = Responses(columns, items=coding.names, group=group, **declared)
        return data, np.array([sample.theta for sample in samples])

    return source


def resampled(truth: Fit, data: Responses, seed: int) -> Source:
    """People drawn with replacement, each in the place of one of their own group."""
    membership = np.zeros(len(data), int) if data.membership is None else data.membership
    strata = [np.flatnonzero(membership == g) for g in np.unique(membership)]
    if isinstance(truth, ParametricFit) and data.unordered:
        data = _in_order(truth.coding, data)
    data = data.declared()

    def source(numbers: range) -> tuple[Responses, None]:
        streams = [np.random.default_rng((seed, r)) for r in numbers]
        rows = [random.choice(own, len(own)) for random in streams for own in strata]
        return data.take(np.concatenate(rows)), None

    return source


def fitter(truth: Fit, model: Any, options: dict) -> dict | Callable:
    if model is None and isinstance(truth, SurprisalFit):
        own = _own_curves(truth, options.get("method"))
        return functools.partial(fit_surprisal, **own | options)
    if model is None and isinstance(truth, ParametricFit):
        return _own_options(truth) | options
    if model == "surprisal":
        return functools.partial(fit_surprisal, **options)
    is_family = isinstance(model, type) and issubclass(model, core.Items)
    if callable(model) and not is_family:
        return functools.partial(model, **options)
    return {"model": model} | options


def _has_coding(model: Specification, data: Responses) -> bool:
    try:
        model.coding(data)
    except ValueError:
        return False
    return True


def _in_order(coding: Coding, data: Responses) -> Responses:
    """Unordered options in the model's order, so that every resample has its reference option."""
    loose, fixed = data.unordered.difference(data.key), copy.copy(data)
    rows = np.array([name in loose for name in data.items])[:, None]
    fixed.answers, fixed.sparse = np.where(rows, coding.options(data), data.answers), None
    labels = {item.name: item.labels for item in coding.items if item.name in loose}
    fixed.codes, fixed.categories = data.codes | labels, data.categories | labels
    fixed.unordered, fixed.reverse = frozenset(), tuple(x for x in data.reverse if x not in loose)
    return fixed


def _towards(truth: Fit, fitted: Fit) -> Fit:
    """Exploratory factors are turned towards the truth's, if it has as many."""
    if not isinstance(fitted, ParametricFit) or not isinstance(truth, ParametricFit):
        return fitted
    alike = fitted.factors.exploratory and len(fitted.factors) == len(truth.factors)
    return fitted.rotate(truth) if alike else fitted


def _own_curves(truth: SurprisalFit, method: str | None) -> dict:
    """The options behind the curves. Those of one `method` do not carry over to the other."""
    cycle, basis, coded = truth.cycles is not None, truth.basis, truth.coding.items
    own: dict[str, Any] = {
        "method": "cycle" if cycle else "marginal",
        "missing": "option" if any(None in item.option for item in coded) else "ignore",
        "option_weights": {i.name: dict(zip(i.codes, i.scores, strict=False)) for i in coded},
    }
    if method not in (None, own["method"]):
        return own
    own |= {"n_basis": basis.size, "order": basis.order}
    # A penalty that was given leaves no trace of a search.
    if cycle or truth.trace.empty:
        own["penalty"] = float(truth.penalty.iloc[0])
    if cycle:
        own["cycles"], n_bins = len(truth.trace), int(truth.bins()["bin"].max())
        if n_bins != default_bins(truth.n_persons, basis):
            own["n_bins"] = n_bins
    return own


def _own_options(truth: ParametricFit) -> dict:
    """Those of the truth's own fit or, without one, what can be read off the model."""
    estimate = truth.estimate or truth.origin
    if estimate is not None and estimate.setup.options is not None:
        return estimate.setup.options
    names, factors, model = np.fromiter(truth.coding.names, object), truth.factors, truth.grouped
    members = {
        name: list(names[own]) for name, own in zip(factors.names, factors.pattern.T, strict=True)
    }
    shared, fixed = np.ones(len(names), bool), {}
    for quantity in truth._report():
        shared &= (quantity.value == quantity.value[:1]).all((0, 2))
    if len(factors) == 1:
        # The estimates must be on the truth's scale.
        factor, group = factors.names[0], truth.coding.groups[0] if len(model.mean) > 1 else None
        fixed[factor, "mean", None, group] = float(model.mean[0, 0])
        if "unit" not in map(named.slopes, truth.families):
            fixed[factor, "variance", None, group] = float(model.covariance[0, 0, 0])
    return {
        "model": dict(zip(names, truth.families, strict=True)),
        "link": truth.link,
        "factors": len(factors) if factors.exploratory else members,
        "invariant": "all" if shared.all() else list(names[shared]),
        "fixed": fixed,
    }


def _levels(value: Any, keys: Collection) -> list[tuple[Any, Any]]:
    """Levels and their labels. A dict of the given `keys`, like any other value, is one level."""
    if isinstance(value, Mapping) and not all(key in keys for key in value):
        return list(value.items())
    if not isinstance(value, list | tuple | range):
        return [(None, value)]
    levels = [(x if np.isscalar(x) else number, x) for number, x in enumerate(value)]
    if not levels or len(dict(levels)) < len(levels):
        raise ValueError(f"A condition needs levels that differ, not [{listing(dict(levels))}].")
    return levels
