"""Observed shares of the options, to set beside their curves."""

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.forms.form import Lookup
from jaxirt.core.patterns import Chunk
from jaxirt.fitting import scoring
from jaxirt.fitting.parametric import ParametricFit
from jaxirt.fitting.programs import compiled
from jaxirt.fitting.results import Fit
from jaxirt.fitting.surprisal import SurprisalFit
from jaxirt.plot.along import N_POINTS, Along

N_BINS = 16
# With fewer people than this, neighbouring bins are joined.
FEW = 600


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
    (items, axis), index = fit.common_curves(), (np.arange(N_POINTS) + 0.5) * 100 / N_POINTS
    patterns = scoring.people(fit.coding, fit.responses(), sparse=True).patterns
    n_bins, mask = N_BINS // 2 if fit.n_persons < FEW else N_BINS, fit.coding.mask
    counts = _counts(items, patterns, axis.trait(index)).reshape(*mask.shape, n_bins, -1).sum(3)
    total = counts.sum(1, keepdims=True)
    shares = counts / np.where(total >= 1, total, np.nan)
    places = along.place(index).reshape(n_bins, -1).mean(1)
    return pd.DataFrame(shares[mask].T, places, fit.coding.columns())


@compiled
def _counts(items: core.Items, data: core.Patterns, theta: Array) -> Array:
    """The expected number who chose each option in each bin of equally likely trait values."""
    lookup = data.lookup(items.log_probabilities(theta[:, None]))

    def add(chunk: Chunk) -> Lookup:
        posterior = jax.nn.softmax(chunk.total(lookup), axis=0)
        return chunk.tally(posterior.reshape(N_BINS, -1, len(chunk.weights)).sum(1))

    # A first option's count is what the others leave, which rounding can take below zero.
    return data.by_option(data.sum(add), items.mask.shape[1]).clip(min=0)
