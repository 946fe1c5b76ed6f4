"""Scores of people, as tables."""

from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from jaxirt import core
from jaxirt.data.coding import Coding
from jaxirt.data.packing import pack
from jaxirt.data.responses import Responses
from jaxirt.fitting import grids
from jaxirt.fitting.axes import Axis
from jaxirt.fitting.precision import compiled, float64

# How many standard deviations out each mode is sought. Beyond that it is called infinite.
LIMITS = {"map": 12.0, "ml": 200.0, "wle": 200.0}

_surprisals = compiled(core.surprisals)
_joint_modal_scores = compiled(core.joint_modal_scores)
_modal_scores = compiled(core.modal_scores)
_index_scores = compiled(core.index_scores)


class People(NamedTuple):
    """People ready for the core."""

    ids: pd.Index
    patterns: core.Patterns
    position: np.ndarray
    silent: np.ndarray

    def by_row(self, results: Any) -> Any:
        """Put the core's results in the order of the input rows."""
        return jax.tree.map(lambda x: x[self.position], results)

    def table(self, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        """Someone who answered nothing keeps their row, with missing scores."""
        if self.silent.any():
            columns = {name: np.where(self.silent, np.nan, x) for name, x in columns.items()}
        return pd.DataFrame(columns, self.ids)


@float64
def people(coding: Coding, data: Responses, *, narrow: bool = False, merge: bool = True) -> People:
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


def depths(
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
