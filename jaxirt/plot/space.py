"""Items and scales as curves in space."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxirt.data.codes import listing
from jaxirt.data.coding import Item
from jaxirt.fitting.results import Fit
from jaxirt.plot.along import Along, Items, chosen, named
from jaxirt.plot.canvas import GREY, SKY, TEXT, Panels, Target, ordered_colours, series_style, short
from jaxirt.plot.items import MOST_LINES

View = tuple[float, float]


def probability_triangle(
    fit: Fit, items: Items = None, *, view: View = (28, 45), ax: Target = None
) -> Figure:
    """Items as curves on the triangle where three options' probabilities sum to one.

    An item with more options has its middle ones pooled; a keyed one shows its key, its likeliest
    distractor and the rest. Dots are equal steps of the index, from the open one up. `view` is the
    elevation and azimuth, in degrees. By default, the items with the longest and the shortest scope
    are drawn.
    """
    curves, labels = _three_options(fit, items)
    panels = _space(ax, view, ["", "", ""])
    axes = panels.axes[0]
    axes.plot_trisurf(*np.eye(3), color=SKY, alpha=0.15, shade=False, edgecolor=GREY)
    axes.set(xlim=(0, 1), ylim=(0, 1), zlim=(0, 1))
    axes.set_axis_off()
    for corner, label in zip(np.eye(3), labels, strict=True):
        axes.plot(*np.outer(corner, [0, 1]), color=GREY, linewidth=0.6, linestyle=":")
        place = corner * 0.9 - [0, 0, 0.13] if corner[2] == 0 else corner * 1.03
        axes.text(*place, f"P({label}) = 1", ha="center", **TEXT)
    axes.set_box_aspect((1, 1, 1), zoom=1)
    _paths(panels, curves)
    return panels.figure


def surprisal_surface(
    fit: Fit, items: Items = None, *, view: View = (24, 38), ax: Target = None
) -> Figure:
    """The same curves on the surface of possible surprisals, in 3-bits."""
    curves, labels = _three_options(fit, items)
    curves = {name: -np.log(p.clip(min=1e-12)) / np.log(3) for name, p in curves.items()}
    panels = _space(ax, view, [f"S({label}), 3-bits" for label in labels])
    axes, top = panels.axes[0], max(2, *(curve.max() for curve in curves.values()))
    # Logits that sum to zero cover the surface; each ray from its centre stops at the axes' top.
    angle = np.linspace(0, 2 * np.pi, 73)[:, None, None] + np.arange(3) * 2 * np.pi / 3
    logits = np.cos(angle) * np.linspace(0, 1, 13)[:, None]
    logits *= top * np.log(3) / np.ptp(np.cos(angle), axis=2, keepdims=True)
    surface = (np.logaddexp.reduce(logits, axis=2, keepdims=True) - logits) / np.log(3)
    x, y, z = np.moveaxis(surface, 2, 0)
    axes.plot_surface(x, y, z, color=SKY, alpha=0.12, shade=False, linewidth=0, rcount=73)
    axes.plot_wireframe(x, y, z, rstride=6, cstride=2, color=GREY, linewidth=0.3)
    axes.set(xlim=(0, top), ylim=(0, top), zlim=(0, top))
    _paths(panels, curves)
    return panels.figure


def principal_components(
    fit: Fit, n_components: int = 2, *, view: View = (24, -60), ax: Target = None
) -> Figure:
    """The scale's surprisal curve in its first two or three components, with percentiles."""
    if n_components not in (2, 3):
        raise ValueError(f"A plot shows 2 or 3 components, not {n_components}.")
    variance, _, path = fit.principal_components(n_components)
    labels = [f"{name} ({share:.1%}), bits" for name, share in variance.items()]
    panels = Panels(ax) if n_components == 2 else _space(ax, view, labels)
    axes, markers = panels.axes[0], fit.markers()["index"]
    axes.plot(*path.to_numpy().T, color=GREY, linewidth=1.7)
    entries, looks = {}, zip(ordered_colours(len(markers)), "vsoD^", strict=True)
    for (percentile, index), (colour, marker) in zip(markers.items(), looks, strict=True):
        place = [[np.interp(index, path.index, path[name])] for name in path]
        (entries[f"{percentile:g}%"],) = axes.plot(*place, marker, color=colour, ms=8, mec="w")
    panels.legend(entries, "Percentile")
    if n_components == 2:
        axes.margins(0.1)
        panels.label(*labels)
    return panels.figure


def _three_options(fit: Fit, items: Items) -> tuple[dict[Any, np.ndarray], list[str]]:
    names = chosen(named(fit), items)
    wide: dict[Any, Item] = {item.name: item for item in fit.coding.items if len(item.labels) > 2}
    if items is None and wide:
        scopes = fit.item_scopes()[list(wide)]
        names = list(dict.fromkeys([scopes.idxmax(), scopes.idxmin()]))
    if narrow := [name for name in names if name not in wide]:
        raise ValueError(f"This plot needs three options or more, but {listing(narrow)} has two.")
    if len(names) > MOST_LINES:
        raise ValueError(f"This plot holds at most {MOST_LINES} items, not {len(names)}.")
    index = Along(fit, "index").index
    table = fit.probability(np.linspace(index[0], index[-1], 121))
    curves = {name: _pooled(wide[name], table[name].to_numpy()) for name in names}
    if all(wide[name].key is not None for name in names):
        return curves, ["top distractor", "other distractors", "key"]
    if len({wide[name].labels for name in names}) > 1:
        return curves, ["first option", "middle options", "last option"]
    first, *middle, last = (short(label, 14) for label in wide[names[0]].labels)
    return curves, [first, " to ".join(dict.fromkeys([middle[0], middle[-1]])), last]


def _pooled(item: Item, curves: np.ndarray) -> np.ndarray:
    """A keyed item's codes have no order, and its key must not be pooled with a distractor."""
    if item.key is not None:
        curves = curves[:, np.lexsort([-curves.mean(0), np.nan_to_num(item.scores)])]
    return np.add.reduceat(curves, [0, 1, len(item.labels) - 1], axis=1)


def _space(ax: Target, view: View, labels: list[str]) -> Panels:
    panels = Panels(ax, size=(5, 4.6), projection="3d")
    axes = panels.axes[0]
    axes.view_init(*view)
    axes.set_box_aspect((1, 1, 1), zoom=0.85)
    axes.computed_zorder = False
    for axis, label in zip((axes.xaxis, axes.yaxis, axes.zaxis), labels, strict=True):
        axis.set_label_text(label, **TEXT)
        axis.set_major_locator(MaxNLocator(4, prune="lower"))
        axis.set_pane_color("none")
    axes.zaxis.set_rotate_label(False)
    axes.zaxis.label.set_rotation(90)
    axes.grid(False)
    return panels


def _paths(panels: Panels, curves: dict[Any, np.ndarray]) -> None:
    entries = {}
    for number, (name, curve) in enumerate(curves.items()):
        style = series_style(number) | {"marker": "o", "zorder": 3}
        (entries[name],) = panels.axes[0].plot(*curve.T, markersize=3.5, markevery=6, **style)
        panels.axes[0].plot(*curve[:1].T, markersize=7, markerfacecolor="w", **style)
    panels.legend(entries)
