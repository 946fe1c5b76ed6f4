"""What every marginal fit begins with: packed data, starting values and named slots."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.linear import contract
from jaxirt.data.coding import Coding
from jaxirt.data.responses import Responses
from jaxirt.fitting.factors import Factors
from jaxirt.fitting.precision import compiled
from jaxirt.fitting.scoring import People, people
from jaxirt.fitting.slots import Slots


class Setup(NamedTuple):
    """`squared_weights` is None without sampling weights. `trend` is each item's starting slope."""

    people: People
    squared_weights: np.ndarray | None
    slots: Slots
    trend: np.ndarray


def set_up(
    data: Responses,
    coding: Coding,
    factors: Factors,
    build: Callable[[core.Start], core.Items],
    *,
    shared: np.ndarray | None = None,
) -> Setup:
    """Exploratory factors are held still by zeros on `shared` items, if there are enough."""
    dims, weights = len(factors), data.row_weights()
    persons = people(coding, data, narrow=dims > 1)
    patterns, position = persons.patterns, persons.position
    for label, size in zip(coding.groups, np.asarray(patterns.size), strict=True):
        if not size:
            raise ValueError(f"Nobody in group {label!r} gave an answer.")
    squares = None
    if data.weights is not None:
        each = weights**2 / np.maximum(data.counts(), 1)
        squares = np.bincount(position, each, patterns.weights.size)

    structure = dims if factors.exploratory or dims == 1 else factors.pattern
    arguments = build, patterns, coding.mask, coding.ranks, structure
    template, initial, slope = _initial(
        *arguments, np.eye(dims), np.ones((len(coding.items), dims))
    )
    if factors.exploratory:
        template, initial, _ = _initial(*arguments, *_echelon(slope, shared))
    return Setup(persons, squares, Slots(coding, factors, template, initial), slope)


def _echelon(slope: np.ndarray, shared: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """A rotation that gives the most distinct items zero slopes, and a mask with those zeros."""
    dims = slope.shape[1]
    eligible = shared if shared is not None and shared.sum() >= dims else np.ones(len(slope))
    decomposition: Any = scipy.linalg.qr(slope.T * eligible, pivoting=True)
    rotation, _, order = decomposition
    kept = np.ones(slope.shape)
    kept[order[:dims]] = np.tri(dims)
    return rotation * np.where((slope @ rotation).sum(0) < 0, -1, 1), kept


@compiled
def _initial(
    build: Callable[[core.Start], core.Items],
    data: core.Patterns,
    mask: Array,
    ranks: Array | None,
    factors: Any,
    rotation: Array,
    kept: Array,
) -> tuple[core.Model, tuple, Array]:
    start = core.moment_start(data, mask, ranks, factors)
    items = build(start._replace(slope=contract("jd,de->je", start.slope, rotation) * kept))
    model = core.Model(items, 0 * start.correlation[0], start.correlation)
    return model.grouped(), (items.coefficients(), items.used(), items.report()), start.slope
