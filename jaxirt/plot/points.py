"""Observed shares of the options, to set beside their curves."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from jaxirt.fitting.parametric import ParametricFit
from jaxirt.fitting.results import Fit
from jaxirt.fitting.surprisal import SurprisalFit
from jaxirt.plot.along import N_POINTS, Along

# The number of people whose curves are held at a time.
BLOCK = 6000


def observed_shares(along: Along) -> pd.DataFrame | None:
    """Each option's share in bins of the index: a row per bin, indexed by its place.

    The cycle has its own bins. Otherwise each person is spread over equal bins by their posterior:
    binning them by a point score would make the shares steeper than the true curves.
    """
    fit: Fit = along.fit
    if isinstance(fit, SurprisalFit) and fit.cycles is not None:
        bins = fit.bins().set_index(["centre", "item", "option"])["proportion"]
        table = pd.DataFrame({x: part.droplevel(0) for x, part in bins.groupby(level=0)}).T
        return table.set_axis(along.place(table.index)).reindex(columns=fit.coding.columns())
    if fit.data is None:
        return None
    if isinstance(fit, ParametricFit) and len(fit.coding.groups) > 1:
        fit = fit.group(fit.coding.groups[0])
    data, n_bins = fit.responses(), 8 if fit.n_persons < 600 else 16
    index = (np.arange(N_POINTS) + 0.5) * 100 / N_POINTS
    options, weights, mask = fit.coding.options(data), data.row_weights(), fit.coding.mask
    counts = np.zeros((*mask.shape, n_bins))
    for rows in np.array_split(np.arange(len(data)), 1 + len(data) // BLOCK):
        curves = fit.person_curves(data.take(rows), index=index).to_numpy()
        mass = softmax(-curves, axis=1).reshape(len(rows), n_bins, -1).sum(2) * weights[rows, None]
        for option in range(mask.shape[1]):
            counts[:, option] += (options[:, rows] == option) @ mass
    total = counts.sum(1, keepdims=True)
    shares = counts / np.where(total >= 1, total, np.nan)
    places = along.place(index).reshape(n_bins, -1).mean(1)
    return pd.DataFrame(shares[mask].T, places, fit.coding.columns())
