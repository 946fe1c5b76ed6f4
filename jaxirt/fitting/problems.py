"""What every marginal fit begins with: packed data, starting values and named slots."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.linear import contract
from jaxirt.data.coding import Coding
from jaxirt.data.responses import Responses
from jaxirt.fitting.factors import Factors
from jaxirt.fitting.programs import compiled
from jaxirt.fitting.scoring import People, people
from jaxirt.fitting.slots import Slots
from jaxirt.fitting.spreading import Spread


class Setup(NamedTuple):
    """`patterns` are what is fitted: those of `people`, unless they are spread over devices.

    `squared_weights` is None without sampling weights. `trend` is each item's starting slope.
    `options` are those that `fit` was given.
    """

    people: People
    patterns: core.Patterns
    squared_weights: Any
    slots: Slots
    trend: np.ndarray
    options: dict | None = None


def set_up(
    data: Responses,
    coding: Coding,
    factors: Factors,
    build: Callable[[core.Start], core.Items],
    *,
    shared: np.ndarray | None = None,
    spread: Spread | None = None,
    sparse: bool = False,
) -> Setup:
    """Exploratory factors are held still by zeros on `shared` items, if there are enough."""
    dims = len(factors)
    persons = people(coding, data, narrow=dims > 1, sparse=sparse)
    patterns, squares = persons.patterns, None
    if spread is not None:
        patterns, squares = spread.patterns(coding, data, narrow=dims > 1)
    elif data.weights is not None:
        each = data.row_weights() ** 2 / np.maximum(data.counts(), 1)
        squares = np.bincount(persons.position, each, patterns.weights.size)
    for label, size in zip(coding.groups, np.asarray(patterns.size), strict=True):
        if not size:
            raise ValueError(f"Nobody in group {label!r} gave an answer.")

    structure = dims if factors.exploratory or dims == 1 else factors.pattern
    arguments = patterns, coding.mask, coding.ranks, build, structure
    unturned = (np.eye(dims), np.ones(factors.pattern.shape)) if factors.exploratory else None
    template, described, slope = _initial(*arguments, unturned)
    if factors.exploratory:
        template, described, _ = _initial(*arguments, _echelon(slope, shared))
    return Setup(persons, patterns, squares, Slots(coding, factors, template, described), slope)


def initial(
    data: core.Patterns,
    mask: Array,
    ranks: Array | None,
    build: Callable[[core.Start], core.Items],
    factors: Any = 1,
    echelon: tuple[Array, Array] | None = None,
) -> tuple[core.Model, tuple, Array]:
    """The starting model and its description, as `Slots` takes them, and the items' trends."""
    start = core.moment_start(data, mask, ranks, factors)
    slope = start.slope
    if echelon is not None:
        start = start._replace(slope=contract("jd,de->je", slope, echelon[0]) * echelon[1])
    return *describe(build, start), slope


def describe(
    build: Callable[[core.Start], core.Items], start: core.Start
) -> tuple[core.Model, tuple]:
    items = build(start)
    model = core.Model(items, 0 * start.correlation[0], start.correlation)
    return model.grouped(), (items.coefficients(), items.used(), items.report())


def _echelon(slope: np.ndarray, shared: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """A rotation that gives the most distinct items zero slopes, and a mask with those zeros."""
    dims = slope.shape[1]
    eligible = shared if shared is not None and shared.sum() >= dims else np.ones(len(slope))
    decomposition: Any = scipy.linalg.qr(slope.T * eligible, pivoting=True)
    rotation, _, order = decomposition
    kept = np.ones(slope.shape)
    kept[order[:dims]] = np.tri(dims)
    return rotation * np.where((slope @ rotation).sum(0) < 0, -1, 1), kept


_initial = compiled(initial)
