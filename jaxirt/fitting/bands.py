"""Confidence bands of curves."""

from typing import Any

import jax
import numpy as np
import pandas as pd
import scipy

from jaxirt import core
from jaxirt.data.coding import Coding
from jaxirt.fitting.axes import NormalAxis
from jaxirt.fitting.programs import compiled, padded
from jaxirt.fitting.uncertainty import blocks_of

_surprisal_errors = compiled(core.surprisal_errors)


def item_blocks(parameters: core.ParameterMap, covariance: np.ndarray) -> np.ndarray:
    """The first group's covariances of each item's coefficients, the mean and the variance."""
    own, latent = np.asarray(parameters.items)[0], np.asarray(parameters.latent)[0]
    index = np.hstack([own, np.broadcast_to(latent if latent.size else -1, (len(own), 2))])
    return blocks_of(covariance, index)


def from_blocks(model: core.Model, blocks: np.ndarray) -> tuple:
    """A parameter map, estimates and covariance that give the bands behind `item_blocks`."""
    model, n_items = jax.tree.map(lambda x: x[:1], model), len(blocks)
    leaves = [x for x in jax.tree.leaves(model.items) if np.asarray(x).dtype.kind == "f"]
    moments = np.tile([model.mean[0, 0], model.covariance[0, 0, 0]], (n_items, 1))
    values = np.hstack([*(x.reshape(n_items, -1) for x in leaves), moments])
    free = np.diagonal(blocks, axis1=1, axis2=2) > 0
    index = np.where(free, free.cumsum().reshape(free.shape) - 1, -1)
    index[:, -2:] = index[0, -2:]
    # The last entry takes what is written for the fixed coefficients.
    u, covariance = np.zeros(index.max() + 2), np.zeros((index.max() + 2,) * 2)
    u[index], covariance[index[..., None], index[:, None]] = values, blocks
    fields: Any = model, index[None, :, :-2], index[:1, -2:]
    return core.ParameterMap(*fields), u, covariance


def band_table(
    coding: Coding, rows: pd.Index, nats: np.ndarray, units: np.ndarray, n_errors: float, fit: tuple
) -> pd.DataFrame:
    """So many errors to either side. `fit` is a parameter map, estimates and covariance."""
    z = padded(NormalAxis(0, 1).trait(rows.to_numpy()))[:, None]
    rest, units = np.maximum(-np.expm1(-nats), 1e-16), units[:, None, None]
    odds = -nats - np.log(rest)
    reach = n_errors * _surprisal_errors(*fit, z)[0] / rest
    columns = {
        "surprisal": nats / units,
        "surprisal_lower": -scipy.special.log_expit(odds + reach) / units,
        "surprisal_upper": -scipy.special.log_expit(odds - reach) / units,
        "probability": np.exp(-nats),
        "probability_lower": scipy.special.expit(odds - reach),
        "probability_upper": scipy.special.expit(odds + reach),
    }
    options = coding.columns()
    row, option = np.indices((len(rows), len(options))).reshape(2, -1)
    place, points = rows.factorize(sort=True)
    levels: Any = [points, *options.levels]
    codes: Any = [place[row], *(own[option] for own in options.codes)]
    labels = pd.MultiIndex(levels, codes, names=["index", *options.names])
    cells = {name: x[coding.mask, : len(rows)].T.ravel() for name, x in columns.items()}
    return pd.DataFrame(cells, labels)
