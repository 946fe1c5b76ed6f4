"""Scores of people, as tables."""

from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from jaxirt import core
from jaxirt.data.coding import Coding
from jaxirt.data.notices import notify
from jaxirt.data.packing import pack
from jaxirt.data.responses import Responses
from jaxirt.data.sparse import pack_sparse
from jaxirt.fitting import grids
from jaxirt.fitting.axes import Axis
from jaxirt.fitting.precision import float64
from jaxirt.fitting.programs import compiled

# How many standard deviations out each mode is sought. Beyond that it is called infinite.
LIMITS = {"map": 12.0, "ml": 200.0, "wle": 200.0}
NO_DATA = "This model has no calibration data. Pass some answers."

summed_surprisal = compiled(core.summed_surprisal)
_surprisals = compiled(core.surprisals)
_joint_modal_scores = compiled(core.joint_modal_scores)
_modal_scores = compiled(core.modal_scores)
_index_scores = compiled(core.index_scores)


class People(NamedTuple):
    """People ready for the core. For sparse data, `longest` is the most items that one answered."""

    ids: pd.Index
    patterns: core.Patterns
    position: np.ndarray
    silent: np.ndarray
    longest: int | None = None

    def by_row(self, results: Any) -> Any:
        """Put the core's results in the order of the input rows."""
        return jax.tree.map(lambda x: x[self.position], results)

    def table(self, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        """Someone who answered nothing keeps their row, with missing scores."""
        if self.silent.any():
            columns = {name: np.where(self.silent, np.nan, x) for name, x in columns.items()}
        return pd.DataFrame(columns, self.ids)


@float64
def people(
    coding: Coding,
    data: Responses,
    *,
    narrow: bool = False,
    merge: bool = True,
    sparse: bool = False,
) -> People:
    """With `sparse`, such data stay a list of answers, which only one-factor rules can take."""
    if sparse and not narrow and coding.lists(data):
        groups = coding.membership(data), len(coding.groups)
        packed, lengths = pack_sparse(
            coding.listed(data), coding.n_options, data.row_weights(), *groups
        )
        return People(data.ids, *packed, lengths == 0, int(lengths.max()))
    options = coding.options(data)
    packed = pack(
        options,
        coding.n_options,
        data.row_weights(),
        membership=coding.membership(data),
        n_groups=len(coding.groups),
        merge=merge,
        narrow=narrow,
    )
    return People(data.ids, *packed, options.max(0) < 0)


def modal_scores(model: core.Model, persons: People, method: str) -> core.Scores:
    if model.mean.shape[-1] > 1:
        return _joint_modal_scores(model, persons.patterns, method)
    return _modal_scores(model, persons.patterns, grids.search_mesh(model, LIMITS[method]), method)


def index_mesh(items: core.Items, axis: Axis) -> np.ndarray:
    """Fine enough for the sharpest bend of any curve, and for a long test's narrow likelihoods."""
    mesh = axis.mesh(1023)
    curvature = np.abs(_surprisals(items, mesh, 2)[2]).max(1)
    per_unit = np.sqrt(max(16 * curvature.max(), curvature.sum(0).max() / 2))
    return axis.mesh(next((n for n in (127, 255, 511) if n >= per_unit * np.ptp(mesh)), 1023))


def index_minima(items: core.Items, axis: Axis, persons: People, n_minima: int = 1) -> Any:
    mesh = index_mesh(items, axis)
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
    persons = people(coding, data)
    found = index_minima(items, axis, persons).minima.found * ~persons.silent
    several, mesh = np.flatnonzero(found > 1), index_mesh(items, axis)
    most, blocks = 1 << int(max(found.max(), 4) - 1).bit_length(), []
    # Depths need whole curves, so only some people are held at a time.
    for rows in np.array_split(several, 1 + len(several) // 6000):
        persons = people(coding, data.take(rows if rows.size else np.arange(1)))
        best = index_minima(items, axis, persons, most).minima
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
