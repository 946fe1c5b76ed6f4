"""Correlations of items. Each pair of variables uses the people who have both."""

import functools
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array

from jaxirt import core
from jaxirt.data.codes import listing
from jaxirt.data.columns import aligned
from jaxirt.data.notices import notify
from jaxirt.data.responses import as_responses
from jaxirt.data.screening import calibration_coding
from jaxirt.diagnostics.scale import Estimator, Kind, Scale, is_joint
from jaxirt.fitting.programs import compiled, padded

# Points that stand for a continuous variable, where there are many more people.
MESH = 512


def correlations(
    data: Any, correlation: Kind = "polychoric", *, estimator: Estimator = "two-step"
) -> pd.DataFrame:
    """The items' correlation matrix. Spearman's ranks are taken over all who answered an item."""
    scale = Scale.of(data)
    items = scale.coding.index()
    return pd.DataFrame(scale.matrix(correlation, estimator), items, items.copy(), copy=True)


def polychoric(data: Any, *, estimator: Estimator = "two-step") -> pd.DataFrame:
    """Polychoric correlations, which on binary items are tetrachoric. Empty cells stay empty.

    "two-step" takes the thresholds from each pair's margins; "joint" estimates them too.

    >>> table = pd.DataFrame({"a": [0, 0, 0, 1, 1, 1], "b": [0, 0, 1, 0, 1, 1]})
    >>> round(float(polychoric(table).loc["a", "b"]), 4)
    0.5
    """
    return correlations(data, "polychoric", estimator=estimator)


def polyserial(data: Any, continuous: Any, *, estimator: Estimator = "two-step") -> pd.DataFrame:
    """Correlations of the items, in rows, with continuous variables: a Series, table or array."""
    data = as_responses(data)
    coding, table = calibration_coding(data, right_wrong=data.items), pd.DataFrame(continuous)
    if isinstance(continuous, pd.Series | pd.DataFrame):
        table = aligned(table, data.ids, data.labels)
    if len(table) != len(data):
        raise ValueError(f"The continuous variables need a row for each of the {len(data)} ids.")
    options, weights, columns = coding.options(data), data.row_weights(), {}
    n_options, joint = coding.mask.shape[1], is_joint(estimator)
    for name, column in table.items():
        x = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        known = x[column.notna().to_numpy()]
        if not np.isfinite(known).all() or (known == known[:1]).all():
            raise ValueError(f"Column {name!r} must hold finite numbers that are not all the same.")
        if len(x) > 8 * MESH:
            rows = _meshed(options, x, weights, n_options)
        else:
            rows = _padded(options, x, weights)
        values, converged = _polyserial(*rows, n_options, joint)
        columns[name] = np.where(converged, values, np.nan)
        if (odd := ~(np.abs(columns[name]) < 1)).any():
            notify(
                f"The correlation of {name!r} with {listing(coding.index()[odd], 5)} is at its "
                "bound or missing: it separates the answers perfectly, or one of the two never "
                "varies where the other is known."
            )
    return pd.DataFrame(columns, coding.index())


def _padded(options: np.ndarray, x: np.ndarray, weights: np.ndarray) -> tuple:
    """Items by rows of options and weights, and x. The last row has no weight, and is repeated."""
    rows = padded(np.arange(len(x) + 1))
    weights = np.broadcast_to(np.append(weights, 0)[rows], (len(options), len(rows)))
    return options[:, rows % len(x)], x[rows % len(x)], weights


def _meshed(options: np.ndarray, x: np.ndarray, weights: np.ndarray, n_options: int) -> tuple:
    """Like `_padded`, with each person shared between the two nearest points of a mesh over x.

    That keeps every mean, and moves a correlation by less than 1e-4.
    """
    centre, sd = np.nanmean(x), np.nanstd(x)
    weights, z = weights * np.isfinite(x), np.nan_to_num((x - centre) / sd)
    mesh = np.sinh(np.linspace(np.arcsinh(z.min()), np.arcsinh(z.max()), MESH))
    place = np.interp(z, mesh, np.arange(MESH))
    cell = place.astype(int).clip(max=MESH - 2)
    upper, size = weights * (place - cell), (n_options + 1) * MESH
    shares, lower = [], weights - upper
    for row in options:
        at = (row + np.intp(1)) * MESH + cell
        both = np.bincount(at, lower, size) + np.roll(np.bincount(at, upper, size), 1)
        shares.append(both[MESH:])
    answers = np.arange(n_options, dtype=np.int8).repeat(MESH)
    return np.tile(answers, (len(options), 1)), np.tile(mesh, n_options), np.array(shares)


@functools.partial(compiled, hot=True)
def _polyserial(
    options: Array, x: Array, weights: Array, n_options: int, joint: bool
) -> core.Correlation:
    return jax.lax.map(
        lambda row: core.polyserial(row[0], x, row[1], n_options, joint=joint), (options, weights)
    )
