"""How the items hang together: eigenvalues, and heatmaps of pairs."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxirt.diagnostics import dimensionality
from jaxirt.diagnostics.mutual_entropy import mutual_entropy as mutual_entropies
from jaxirt.fitting.results import Fit
from jaxirt.fitting.units import Base
from jaxirt.plot.along import unit
from jaxirt.plot.canvas import (
    BLUE,
    GREY,
    INK,
    SMALL,
    TEXT,
    Panels,
    Target,
    heading,
    legend,
    name_ticks,
    short,
)

# Cells hold their numbers in matrices up to this size.
MOST_NUMBERS = 10


def scree(data: Any, *, ax: Target = None) -> Figure:
    """Eigenvalues of the polychoric correlations, against those of shuffled answers.

    `data` may also be the table from `eigenvalues` or `parallel_analysis`.
    """
    ready = isinstance(data, pd.DataFrame) and "eigenvalue" in data
    table = data if ready else dimensionality.parallel_analysis(data)
    panels, values = Panels(ax), table["eigenvalue"]
    axes, entries = panels.axes[0], {}
    size = 5 if len(values) < 25 else 3
    (entries["Observed"],) = axes.plot(values, color=BLUE, marker="o", markersize=size)
    if "threshold" in table:
        (entries["Shuffled answers"],) = axes.plot(table["threshold"], "--", color=GREY, lw=1.2)
        legend(axes, entries, loc="upper right")
    share = f"{values.iloc[0] / len(values):.0%} of the variance"
    axes.annotate(share, (1, values.iloc[0]), (7, -3), textcoords="offset points", **SMALL)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlim=(0.5 - 0.01 * len(values), len(values) + 0.5))
    axes.set_ylim(min(0, values.min()), 1.1 * values.max())
    panels.label("Component", "Eigenvalue")
    return panels.figure


def mutual_entropy(
    data: Any, *, by: Any = None, n_groups: int = 5, base: Base = "e", ax: Target = None
) -> Figure:
    """Heatmaps of `jaxirt.mutual_entropy`: over everyone and, with `by`, in groups of like index.

    They share one colour scale. The diagonal, each item's own entropy, is left uncoloured. Small
    groups have more mutual entropy by chance alone; `jaxirt.mutual_entropy_test` allows for that.
    """
    table = mutual_entropies(data, by=by, n_groups=n_groups, base=base)
    groups = {"all": table}
    if by is not None:
        groups = {name: part.droplevel(0) for name, part in table.groupby(level=0, sort=False)}
    n = table.shape[1]
    top = np.nanmax([part.to_numpy()[~np.eye(n, dtype=bool)] for part in groups.values()])
    panels = Panels(ax, len(groups), columns=min(len(groups), 3), size=_square(table.columns))
    meshes = []
    for axes, (name, part) in zip(panels.axes, groups.items(), strict=True):
        meshes.append(_pairs(axes, part, "Blues", 0, top))
        heading(axes, "Everyone" if name == "all" else f"Percentiles {name}")
    _scale(panels, meshes[0], f"Mutual entropy ({unit(base)})")
    return panels.figure


def local_dependence(fit: Fit | pd.DataFrame, *, ax: Target = None) -> Figure:
    """Each pair's residual correlation, Q3, less the mean; from a fit or its `local_dependence`."""
    pairs = (fit.local_dependence() if isinstance(fit, Fit) else fit)["q3_centred"]
    names = pd.Index(dict.fromkeys(name for pair in pairs.index for name in pair))
    values = np.full((len(names), len(names)), np.nan)
    i, j = (names.get_indexer(pairs.index.get_level_values(level)) for level in (0, 1))
    values[i, j] = values[j, i] = pairs
    panels, reach = Panels(ax, size=_square(names, 0.9)), max(0.4, pairs.abs().max())
    mesh = _pairs(panels.axes[0], pd.DataFrame(values, names, names), "RdBu_r", -reach, reach)
    _scale(panels, mesh, "Residual correlation (Q3, centred)")
    return panels.figure


def agreement(first: pd.Series, second: pd.Series, *, ax: Target = None) -> Figure:
    """How many people fall in each pair of categories of two classifications, as from `pd.cut`."""
    counts = pd.crosstab(first.rename("first"), second.rename("second"), dropna=False)
    counts = counts.loc[counts.index.notna(), counts.columns.notna()]
    panels = Panels(ax, size=(4.6, 3.6))
    mesh = _cells(panels.axes[0], counts, counts.to_numpy(), "{:,.0f}", "Blues", 0, None)
    panels.label(short(second.name or ""), short(first.name or ""))
    _scale(panels, mesh, "People")
    return panels.figure


def _square(names: pd.Index, extra: float = 0.0) -> tuple[float, float]:
    cells = 0.33 * len(names) if len(names) <= MOST_NUMBERS else 1.8 + 0.1 * len(names)
    side = max(cells, 2) + 0.3 + 0.06 * max(len(short(name)) for name in names)
    return side + 0.2 + extra, side + 0.2


def _pairs(axes: Axes, table: pd.DataFrame, colours: str, low: float, high: float) -> Any:
    shaded = np.where(np.eye(len(table), dtype=bool), np.nan, table)
    axes.set_aspect("equal")
    return _cells(axes, table, shaded, "{:z.2f}", colours, low, high)


def _cells(
    axes: Axes,
    table: pd.DataFrame,
    shaded: np.ndarray,
    form: str,
    colours: str,
    low: float,
    high: float | None,
) -> Any:
    rows, columns = (np.arange(n + 1) - 0.5 for n in table.shape)
    mesh = axes.pcolormesh(columns, rows, shaded, cmap=colours, vmin=low, vmax=high)
    if max(table.shape) <= MOST_NUMBERS:
        mesh.set(edgecolor="w", linewidth=1)
        for (i, j), value in np.ndenumerate(table.to_numpy(float)):
            if np.isfinite(value):
                dark = np.isfinite(shaded[i, j]) and sum(mesh.to_rgba(shaded[i, j])[:3]) < 1.5
                style: dict = SMALL | {"fontsize": 7, "color": "w" if dark else INK}
                text = re.sub(r"\b0\.", ".", form.format(value)).replace("-", "\N{MINUS SIGN}")
                axes.text(j, i, text, ha="center", va="center", **style)
    else:
        mesh.set_rasterized(True)
    size = 8 if len(table) <= 30 else 6.5
    upright = len(table) <= MOST_NUMBERS and max(len(str(name)) for name in table.columns) < 4
    name_ticks(axes.xaxis, table.columns.tolist(), fontsize=size, rotation=0 if upright else 90)
    name_ticks(axes.yaxis, table.index.tolist(), fontsize=size)
    axes.set_ylim(rows[-1], rows[0])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return mesh


def _scale(panels: Panels, mesh: Any, label: str) -> None:
    bar: Any = panels.axes[-1].figure.colorbar(mesh, ax=panels.axes, shrink=0.7, aspect=28)
    bar.set_label(label, **TEXT)
    bar.outline.set_visible(False)
    bar.ax.tick_params(labelsize=8, color=GREY, labelcolor=INK)
