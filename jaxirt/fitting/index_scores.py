"""The score index: the minima of each person's summed surprisal."""

from typing import Any

import numpy as np
import pandas as pd

from jaxirt import core
from jaxirt.data.coding import Coding
from jaxirt.data.notices import notify
from jaxirt.data.responses import Responses
from jaxirt.fitting.axes import Axis
from jaxirt.fitting.programs import compiled
from jaxirt.fitting.scoring import People, people

summed_surprisal = compiled(core.summed_surprisal)
_surprisals = compiled(core.surprisals)
_index_scores = compiled(core.index_scores)


def index_mesh(items: core.Items, axis: Axis) -> np.ndarray:
    """Fine enough for the sharpest bend of any curve, and for a long test's narrow likelihoods."""
    mesh = axis.mesh(1023)
    curvature = np.abs(_surprisals(items, mesh, 2)[2]).max(1)
    per_unit = np.sqrt(max(16 * curvature.max(), curvature.sum(0).max() / 2))
    return axis.mesh(next((n for n in (127, 255, 511) if n >= per_unit * np.ptp(mesh)), 1023))


def index_minima(
    items: core.Items, axis: Axis, persons: People, mesh: np.ndarray, n_minima: int = 1
) -> Any:
    scores = _index_scores(items, persons.patterns, mesh, axis.index(mesh), n_minima=n_minima)
    return persons.by_row(scores)


def notice_fold(expected: np.ndarray) -> None:
    """Warn if the scale's expected score, given by index and item, turns back on itself."""
    half = len(expected) // 2
    total = expected @ np.where(expected[half:].mean(0) < expected[:half].mean(0), -1, 1)
    if (np.maximum.accumulate(total) - total).max() > 0.15 * np.ptp(total):
        notify(
            "The expected sum score falls over part of the index, so the index does not rank "
            "people there. Use the default method and penalty, or fewer splines."
        )


def minima_table(items: core.Items, axis: Axis, coding: Coding, data: Responses) -> pd.DataFrame:
    persons, mesh = people(coding, data), index_mesh(items, axis)
    found = index_minima(items, axis, persons, mesh).minima.found * ~persons.silent
    several = np.flatnonzero(found > 1)
    most, blocks = 1 << int(max(found.max(), 4) - 1).bit_length(), []
    # Depths need whole curves, so only some people are held at a time.
    for rows in np.array_split(several, 1 + len(several) // 6000):
        persons = people(coding, data.take(rows if rows.size else np.arange(1)))
        best = index_minima(items, axis, persons, mesh, most).minima
        person, rank = np.nonzero(np.arange(most) < found[rows, None])
        curves = persons.by_row(summed_surprisal(items, persons.patterns, mesh))[person]
        place, value = best.place[person, rank], best.value[person, rank]
        columns = {
            "row": rows[person],
            "rank": rank + 1,
            "index": axis.index(place),
            "surprisal": value,
            "above_best": value - best.value[person, 0],
            "depth": _depths(mesh, curves, place, value),
        }
        blocks.append(pd.DataFrame(columns, persons.ids[person]))
    return pd.concat(blocks)


def _depths(
    mesh: np.ndarray, curves: np.ndarray, place: np.ndarray, value: np.ndarray
) -> np.ndarray:
    """How far each curve must rise from its minimum before it can fall lower.

    From the global minimum it never can, and the depth is the rise to the curve's highest point.
    """
    ridges = []
    for side, order in ((mesh > place[:, None], np.s_[:]), (mesh < place[:, None], np.s_[::-1])):
        path, ahead = curves[:, order], side[:, order]
        lower = ahead & (path < value[:, None] - 1e-9)
        ridge = np.where(ahead & (lower.cumsum(1) == 0), path, -np.inf).max(1)
        ridges.append(np.where(lower.any(1), ridge, np.inf))
    ridge = np.minimum(*ridges)
    return np.maximum(np.where(np.isinf(ridge), curves.max(1), ridge) - value, 0)
