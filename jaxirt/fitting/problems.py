"""What every marginal fit begins with: packed data, starting values and a parameter map."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Array

from jaxirt.core.items import Items
from jaxirt.core.marginal import Problem
from jaxirt.core.model import Model
from jaxirt.core.parameters import FIXED, ParameterMap
from jaxirt.core.patterns import Patterns
from jaxirt.core.start import Start, moment_start
from jaxirt.data.codes import listing
from jaxirt.data.coding import Coding
from jaxirt.data.packing import pack
from jaxirt.data.responses import Responses
from jaxirt.fitting import grids
from jaxirt.fitting.precision import compiled


class Setup(NamedTuple):
    problem: Problem
    u: np.ndarray
    n_free: int


def set_up(
    data: Responses, coding: Coding, build: Callable[[Start], Items], *, sign: float = 1.0
) -> Setup:
    """Free every coefficient of the items that `build` makes. A sign of -1 mirrors the start."""
    patterns = pack(coding.options(data), coding.n_options, data.row_weights()).patterns
    template, values, used = _initial(build, patterns, coding.mask, ranks(coding), np.array(sign))
    n_free = int(used.sum())
    index = np.full(used.shape, FIXED)
    index[used] = np.arange(n_free)
    # Spare entries keep the vector's length when an option goes unused.
    u = np.append(values[used], np.zeros(-n_free % len(used)))
    parameters = ParameterMap(template, index[None], np.zeros((1, 0), int))  # pyright: ignore
    rates = np.asarray(patterns.answered).sum(0) / np.asarray(patterns.size).sum()
    rule = grids.grid(grids.first_size(coding.n_options, rates))
    return Setup(Problem(parameters, patterns, rule), u, n_free)


def ranks(coding: Coding) -> np.ndarray | None:
    """The options' order by score, with -1 for none; None if every item is in order already."""
    if all(item.ordered for item in coding.items):
        return None
    table = np.full(coding.mask.shape, -1, np.int8)
    for row, item in zip(table, coding.items, strict=True):
        scored = np.flatnonzero(np.isfinite(item.scores))
        row[scored] = np.unique(np.take(item.scores, scored), return_inverse=True)[1]
    return table


def require_identified(coding: Coding) -> None:
    if len(coding.items) < 3:
        raise ValueError(
            f"A trait needs at least three items to be identified, but there are only "
            f"{listing(coding.names)}."
        )


@compiled
def _initial(
    build: Callable[[Start], Items], data: Patterns, mask: Array, ranks: Array | None, sign: Array
) -> tuple[Model, Array, Array]:
    start = moment_start(data, mask, ranks)
    items = build(start._replace(slope=sign * start.slope))
    return Model.standard(items).grouped(), items.coefficients(), items.used()
