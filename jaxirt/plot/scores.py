"""Several scores of the same people."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

from jaxirt.data.codes import listing
from jaxirt.plot.canvas import BLUE, Panels, Target, heading, series_style, short

Scores = Mapping[str, Any] | pd.DataFrame


def score_densities(scores: Scores, *, ax: Target = None) -> Figure:
    """The densities of several scores, each rescaled to run from 0 to 10."""
    table, panels, entries = _columns(scores), Panels(ax), {}
    edges = np.linspace(0, 10, 401)
    for number, (name, column) in enumerate(table.items()):
        values = column.dropna().to_numpy()
        values = 10 * (values - values.min()) / (np.ptp(values) or 1)
        # Silverman's width, but no narrower than the gaps between a sum score's values.
        gap = np.median(np.diff(np.unique(np.append(values, 10))))
        width = max(1.06 * values.std() * len(values) ** -0.2, 0.7 * gap) / edges[1]
        density = gaussian_filter1d(np.histogram(values, edges, density=True)[0], width)
        (entries[name],) = panels.axes[0].plot(edges[1:] - 0.0125, density, **series_style(number))
    panels.axes[0].set(xlim=(0, 10), ylim=(0, None))
    panels.label("Score, rescaled to 0-10", "Density")
    panels.legend(entries)
    return panels.figure


def score_scatter(scores: Scores, *, against: Any = None, ax: Target = None) -> Figure:
    """Each pair of scores, or each score `against` one of them, with their rank correlation."""
    table = _columns(scores)
    if table.shape[1] < 2 or (against is not None and against not in table):
        raise ValueError(f"Give two scores or more, and against= one of {listing(table.columns)}.")
    pairs = [(name, against) for name in table if name != against]
    pairs = list(combinations(table, 2)) if against is None else pairs
    panels = Panels(ax, len(pairs), size=(2.8, 2.6) if len(pairs) > 1 else (4.4, 3.8))
    for axes, pair in zip(panels.axes, pairs, strict=True):
        both = table[list(pair)].dropna()
        x, y = both.drop_duplicates().to_numpy().T
        opacity = np.clip(25 / len(x) ** 0.6, 0.05, 0.7) if len(x) else 1
        axes.scatter(x, y, 9, BLUE, alpha=opacity, linewidths=0, rasterized=True)
        heading(axes, "", f"Spearman {both.corr('spearman').iloc[0, 1]:.3f}")
        Panels(axes).label(*map(short, pair))
    return panels.figure


def _columns(scores: Scores) -> pd.DataFrame:
    table = pd.DataFrame(scores).astype(float).replace([np.inf, -np.inf], np.nan)
    if empty := [name for name, column in table.items() if column.isna().all()]:
        raise ValueError(f"The score {listing(empty)} has no finite values to plot.")
    return table
