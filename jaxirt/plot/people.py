"""People on one scale: their scores, their curves, and the items beside them."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from jaxirt.fitting.results import Fit
from jaxirt.plot.along import LABELS, Along
from jaxirt.plot.canvas import (
    BLUE,
    FAINT,
    GREY,
    RED,
    SKY,
    SMALL,
    Panels,
    Target,
    heading,
    name_ticks,
    ordered_colours,
    series_style,
    short,
)

MOST_PEOPLE = 60
_BESIDE: dict[str, Any] = SMALL | {"ha": "right", "va": "center", "fontweight": "bold"}


def score_distribution(
    scores: ArrayLike,
    *,
    cutoffs: Mapping[str, float] | None = None,
    weights: ArrayLike | None = None,
    ax: Target = None,
) -> Figure:
    """A histogram of one score. `cutoffs` gives each category's lowest score: `{"Mild": 5}`."""
    series = pd.Series(scores).astype(float)  # pyright: ignore
    if weights is not None and np.shape(weights) != series.shape:
        raise ValueError(f"weights needs one number for each of the {len(series):,} scores.")
    known = np.isfinite(series.to_numpy())
    values = series.to_numpy()[known]
    counts = np.ones(len(values)) if weights is None else np.asarray(weights, float)[known]
    if not len(values):
        raise ValueError("There are no finite scores to plot.")
    bounds = dict(sorted((cutoffs or {}).items(), key=lambda pair: pair[1]))
    if min(bounds.values(), default=np.inf) > values.min():
        bounds = {f"Below {min(bounds.values(), default=0):g}": -np.inf} | bounds
    whole = (values == values.round()).all() and np.ptp(values) <= 100
    edges = np.arange(values.min() - 0.5, values.max() + 1) if whole else _edges(values)
    panels, below, entries = Panels(ax), np.zeros(len(edges) - 1), {}
    spans, colours = pairwise([*bounds.values(), np.inf]), ordered_colours(len(bounds))
    for name, (low, high), colour in zip(bounds, spans, colours, strict=True):
        inside = counts * (values >= low) * (values < high)
        heights = np.histogram(values, edges, weights=inside)[0]
        entries[f"{name} ({inside.sum() / counts.sum():.0%})"] = panels.axes[0].bar(
            (edges[1:] + edges[:-1]) / 2, heights, 0.9 * np.diff(edges), below, color=colour
        )
        below = below + heights
    panels.axes[0].set_ylim(0, 1.05 * below.max())
    ticks = MaxNLocator("auto", steps=[1, 2, 5], integer=bool(whole))
    panels.axes[0].xaxis.set_major_locator(ticks)
    panels.label(short(series.name or "Score", 48), "People")
    if cutoffs:
        panels.legend(entries)
    return panels.figure


def person_curves(fit: Fit, data: Any, *, ax: Target = None) -> Figure:
    """F along the index for each row of `data`. The score is the filled dot; rivals are open."""
    data = fit.responses(data)
    if len(data) > MOST_PEOPLE:
        raise ValueError(f"Choose at most {MOST_PEOPLE} people, not {len(data):,}.")
    index = Along(fit, "index").index
    index[[0, -1]] = 0, 100
    curves, scores = fit.person_curves(data, index=index), fit.score(data, method="index")
    panels, minima = Panels(ax, len(data)), fit.minima(data)
    for row, axes in enumerate(panels.axes):
        best, rivals = scores.iloc[row], minima[(minima["row"] == row) & (minima["rank"] > 1)]
        found = f"index {best['index']:.1f}" + f", {len(rivals) + 1} minima" * (len(rivals) > 0)
        heading(axes, data.ids[row], found if best["n_minima"] else "no answers")
        axes.plot(index, curves.iloc[row], **series_style(0))
        style = {"edgecolors": RED, "zorder": 3, "clip_on": False}
        axes.scatter(rivals["index"], rivals["surprisal"], 30, "w", **style)
        axes.scatter([best["index"]], [best["surprisal"]], 30, RED, **style)
        axes.set_xlim(0, 100)
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        if best["n_minima"]:
            # F climbs steeply at the ends, which would hide the shape near its minima.
            places = [best["index"], *rivals["index"]]
            between = curves.iloc[row][(index > min(places)) & (index < max(places))]
            top = max([curves.iloc[row].quantile(0.7), *rivals["surprisal"], *between])
            room = max(top - best["surprisal"], 1.5)
            axes.set_ylim(best["surprisal"] - 0.1 * room, best["surprisal"] + 1.3 * room)
    panels.label(LABELS["index"], "F (nats)")
    return panels.figure


def person_item_map(fit: Fit, data: Any = None, *, ax: Target = None) -> Figure:
    """People's scores above the items' thresholds (open) and mean difficulties (filled)."""
    fit.one_factor()
    table = fit.parameters()
    table = table[(table["parameter"] == "difficulty") & (table["group"] == fit.coding.groups[0])]
    if table.empty:
        raise ValueError("A person-item map needs a parametric model with difficulties.")
    steps = {name: part.to_numpy() for name, part in table.groupby("item", sort=False)["estimate"]}
    names = sorted(steps, key=lambda name: steps[name].mean())
    theta = fit.score(data, method="eap")["theta"].to_numpy()
    known, band = np.isfinite(theta), max(3.5, len(names) / 7)
    counts, edges = np.histogram(
        theta[known], _edges(theta[known]), weights=fit.responses(data).row_weights()[known]
    )
    panels = Panels(ax, size=(5.8, 0.7 + 0.21 * (len(names) + band)))
    axes, floor = panels.axes[0], len(names) + 0.1
    axes.stairs(floor + band * counts / counts.max(), edges, baseline=floor, fill=True, color=SKY)
    axes.axhline(floor, color=GREY, linewidth=0.8)
    # A weak item's thresholds can lie any distance out, and would squeeze all the rest.
    ends = fit.axis.trait(np.array([0.0, 100.0]))
    low, high = ends.mean() + 1.25 * (ends - ends.mean())
    entries, binary = {}, all(len(own) == 1 for own in steps.values())
    axes.set_axisbelow(True)
    axes.grid(axis="y", color=FAINT, linewidth=0.5)
    for row, name in enumerate(names):
        at, inside = steps[name].clip(low, high), (steps[name] > low) & (steps[name] < high)
        axes.plot([at.min(), at.max()], [row, row], color=SKY, zorder=0.9)
        if not binary:
            entries["Threshold"] = axes.scatter(at[inside], at[inside] * 0 + row, 18, "w", ec=BLUE)
        for x in set(at[~inside]):
            side = "<" if x == low else ">"
            entries["Further out"] = axes.scatter(x, row, 22, GREY, marker=side)
        if low < steps[name].mean() < high:
            label = "Difficulty" if binary else "Mean"
            entries[label] = axes.scatter(steps[name].mean(), row, 22, BLUE)
    name_ticks(axes.yaxis, names)
    axes.text(-0.015, floor + band / 2, "People", transform=axes.get_yaxis_transform(), **_BESIDE)
    axes.set_ylim(-0.8, floor + 1.05 * band)
    panels.label(LABELS["theta"], "")
    panels.legend(entries)
    return panels.figure


def _edges(values: np.ndarray) -> np.ndarray:
    return np.histogram_bin_edges(values, int(np.clip(len(values) ** 0.5, 10, 40)))
