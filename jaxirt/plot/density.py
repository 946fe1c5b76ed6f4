"""Whether a joint density follows its indicators."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxirt.fitting.jpd import JPDFit
from jaxirt.fitting.jpd.directionality import MIN_SOMERS_D
from jaxirt.plot.canvas import BLUE, FAINT, GREY, RED, Panels, Target, heading, name_ticks

# An indicator with more values than this is cut into bins.
MOST_VALUES = 12


def directionality(fit: JPDFit, *, ax: Target = None) -> Figure:
    """Somers' D of the density on each indicator, against the least that an index needs."""
    table = fit.directionality()[::-1]
    panels, rows = Panels(ax, size=(5.2, 0.9 + 0.22 * len(table))), np.arange(len(table))
    axes, d, entries = panels.axes[0], table["somers_d"].to_numpy(), {}
    axes.hlines(rows, 0, d, FAINT, zorder=0)
    passes = table["passes"].to_numpy(bool)
    for name, own, colour, marker in (("Follows", passes, BLUE, "o"), ("Fails", ~passes, RED, "X")):
        if own.any():
            entries[name] = axes.scatter(d[own], rows[own], 40, colour, marker=marker)
    entries[f"Least ({MIN_SOMERS_D})"] = axes.axvline(MIN_SOMERS_D, color=GREY, ls="--", lw=1)
    name_ticks(axes.yaxis, table.index.tolist())
    axes.set(xlim=(min(0, d.min() - 0.05), 1.03), ylim=(-0.7, len(table) - 0.3))
    panels.label("Somers' D", "")
    panels.legend(entries)
    return panels.figure


def indicators(fit: JPDFit, data: Any = None, *, ax: Target = None) -> Figure:
    """The index at each value of each indicator, or the log density if there is no index.

    Dots are medians; thick bars hold half of the people, and thin ones 90%.
    """
    values, scores, weights = fit.indicators(data), fit.score(data), row_weights(fit, data)
    column = "index" if scores["index"].notna().any() else "log_density"
    known = scores[column].notna().to_numpy() & (weights > 0)
    y, weights = scores[column].to_numpy()[known], weights[known]
    if not len(y):
        raise ValueError("No row is complete, so there are no scores to plot.")
    panels, somers_d = Panels(ax, values.shape[1]), fit.directionality()["somers_d"].to_dict()
    for axes, (name, series) in zip(panels.axes, values.items(), strict=True):
        x = series.to_numpy()[known]
        cuts = np.unique(x)
        if len(cuts) > MOST_VALUES:
            cuts = np.unique(np.quantile(x, 1 - np.linspace(1, 0.1, MOST_VALUES) ** 2))
        bins = np.digitize(x, cuts)
        groups = [bins == number for number in np.unique(bins)]
        at = [np.average(x[own], weights=weights[own]) for own in groups]
        shares = [0.05, 0.25, 0.5, 0.75, 0.95]
        ends = np.transpose(
            [np.quantile(y[g], shares, weights=weights[g], method="inverted_cdf") for g in groups]
        )
        axes.vlines(at, ends[0], ends[4], BLUE, linewidth=0.8)
        axes.vlines(at, ends[1], ends[3], BLUE, linewidth=3.5)
        axes.plot(at, ends[2], color=GREY, lw=0.8, marker="o", ms=4.5, mfc="w", mec=BLUE)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=bool((x == x.round()).all())))
        axes.margins(x=0.1)
        axes.set_ylim(y.min() - 0.05 * np.ptp(y), y.max() + 0.05 * np.ptp(y) + 1e-9)
        heading(axes, name, f"Somers' D {somers_d[name]:z.2f}")
    panels.label("Value", "JPD index" if column == "index" else "Log density")
    return panels.figure


def row_weights(fit: JPDFit, data: Any) -> np.ndarray:
    """The fit's own frequencies and weights for its own rows; otherwise ones."""
    values = fit.indicators(data)
    if fit.calibration is not None and values.equals(fit.indicators()):
        return fit.calibration.sample.weights()
    return np.ones(len(values))
