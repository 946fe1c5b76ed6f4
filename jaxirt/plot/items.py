"""One curve for each item, or for the whole scale."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from jaxirt.fitting.parametric import ParametricFit
from jaxirt.fitting.results import Fit
from jaxirt.fitting.units import Base
from jaxirt.plot.along import LABELS, Along, Fits, Items, X, chosen, named, rate, unit
from jaxirt.plot.canvas import (
    FAINT,
    Panels,
    Target,
    heading,
    name_ticks,
    series_marks,
    series_style,
)

# More lines than this cannot be told apart in one panel.
MOST_LINES = 12


def item_information(fit: Fits, items: Items = None, *, ax: Target = None) -> Figure:
    """Each item's Fisher information, in front of the other items' in grey.

    Here and in the other plots by item, `{name: fit}` gives a line for each model, and a single
    `ax` holds all items together.
    """
    return _by_item(fit, items, "theta", "Information", ax, lambda a: a.fit.information(a.x))


def expected_score(fit: Fits, items: Items = None, *, x: X = "index", ax: Target = None) -> Figure:
    """Each item's expected score."""
    return _by_item(fit, items, x, "Expected score", ax, lambda a: a.fit.expected_score(a.index))


def power(
    fit: Fits, items: Items = None, *, x: X = "index", base: Base = "M", ax: Target = None
) -> Figure:
    """How fast each item's scope grows: per unit of the trait, or of the cycle's index."""
    label = f"Power ({rate(fit, base)})"
    return _by_item(
        fit, items, x, label, ax, lambda a: a.fit.power(a.index, base=base, per="trait")
    )


def entropy(
    fit: Fits, items: Items = None, *, x: X = "index", base: Base = "M", ax: Target = None
) -> Figure:
    """Each item's entropy: how uncertain the answer is at each score."""
    label = f"Entropy ({unit(base)})"
    return _by_item(fit, items, x, label, ax, lambda a: a.fit.entropy(a.index, base=base))


def cumulative_item_scopes(
    fit: Fits, items: Items = None, *, base: Base = 2, ax: Target = None
) -> Figure:
    """Each item's arc length up to each index."""

    def lengths(along: Along) -> pd.DataFrame:
        return along.fit.cumulative_item_scopes(along.index, base=base)

    return _by_item(fit, items, "index", f"Item scope ({unit(base)})", ax, lengths)


def cumulative_scope(fit: Fits, *, base: Base = 2, ax: Target = None) -> Figure:
    """The scale's arc length up to each index. Dots are percentiles 5, 25, 50, 75 and 95."""
    fits, panels, entries = named(fit), Panels(ax), {}
    for number, (name, model) in enumerate(fits.items()):
        index, style = Along(model, "index").index, series_style(number)
        label = f"{name or 'Scope'}: {model.scope(base=base):.1f}"
        lengths = model.cumulative_scope(index, base=base)
        (entries[label],) = panels.axes[0].plot(index, lengths, **style)
        markers = model.markers(base=base)
        panels.axes[0].scatter(markers["index"], markers["arc_length"], 16, style["color"])
    panels.axes[0].set(xlim=(0, 100), ylim=(0, None))
    panels.label(LABELS["index"], f"Scale scope ({unit(base)})")
    panels.legend(entries)
    return panels.figure


def item_scopes(fit: Fits, *, base: Base = 2, ax: Target = None) -> Figure:
    """The items ranked by scope, with a dot for each model."""
    fits = named(fit)
    scopes = [model.item_scopes(base=base)[chosen(fits, None)] for model in fits.values()]
    order = np.argsort(scopes[0].to_numpy())
    panels = Panels(ax, size=(5.2, 0.7 + 0.2 * len(order)))
    axes, rows, entries = panels.axes[0], np.arange(len(order)), {}
    axes.hlines(rows, 0, np.max(scopes, axis=0)[order], FAINT, linewidth=1, zorder=0)
    for name, scope, (colour, marker) in zip(fits, scopes, series_marks(len(fits)), strict=True):
        size = 36 / (1 + len(entries))
        entries[name] = axes.scatter(scope.iloc[order], rows, size, colour, marker=marker)
    name_ticks(axes.yaxis, scopes[0].index[order].tolist())
    axes.set(xlim=(0, None), ylim=(-0.7, len(order) - 0.3))
    panels.label(f"Item scope ({unit(base)})", "")
    if len(fits) > 1:
        panels.legend(entries)
    return panels.figure


def test_information(
    fit: Fits, *, shortened: Sequence | Mapping[str, Sequence] | None = None, ax: Target = None
) -> Figure:
    """The test's information and, in a second panel, the standard error that it implies.

    `shortened` lists the items of a shorter test to compare, or several as `{name: items}`. A
    single `ax` gets the information alone.
    """
    fits, panels = named(fit), Panels(ax, 1 if isinstance(ax, Axes) else 2, size=(3.7, 2.9))
    forms: dict = dict(shortened) if isinstance(shortened, Mapping) else {}
    if shortened is not None and not forms:
        forms = {"Shortened": shortened}
    entries, top = {}, 1.0
    for name, model in fits.items():
        theta = Along(model, "theta").x
        for form, items in ({"Full": None} | forms).items():
            items = chosen({name: model}, items)
            table, style = model.test_information(theta, items=items), series_style(len(entries))
            label = f"{name} {form} ({len(items)} items)".strip() if forms else name
            for axes, column in zip(panels.axes, table, strict=False):
                (entries[label],) = axes.plot(theta, table[column], **style)
                axes.set_xlim(theta[0], theta[-1])
            top = max(top, 2 * table["se"].min())
    for axes, limit in zip(panels.axes, (None, top), strict=False):
        axes.set_ylim(0, limit)
    panels.label_each(LABELS["theta"], ("Test information", "Standard error"))
    if len(entries) > 1:
        for owner in [panels] if panels.own else map(Panels, panels.axes):
            owner.legend(entries)
    return panels.figure


def by_group(fit: ParametricFit, items: Items = None, *, ax: Target = None) -> Figure:
    """Each item's expected score in each group, on their common trait: a gap shows DIF.

    Invariant items have one curve, so fit with the suspect items left out of `invariant`.
    """
    if len(fit.coding.groups) < 2:
        raise ValueError("The fit has one group. Name a column as group= when reading the data.")
    names = chosen(named(fit), items)
    panels, entries = Panels(ax, len(names)), {}
    for number, label in enumerate(fit.coding.groups):
        group = fit.group(label)
        index = Along(group, "theta").index
        curves = group.expected_score(index)
        style = series_style(number)
        for axes, name in zip(panels.axes, names, strict=True):
            (entries[label],) = axes.plot(group.axis.trait(index), curves[name], **style)
    for axes, name in zip(panels.axes, names, strict=True):
        heading(axes, name)
        axes.set_xlim(fit.axis.trait(np.array([0.05, 99.95])))
    panels.label(LABELS["theta"], "Expected score")
    panels.legend(entries, str(fit.coding.roles.get("group", "Group")))
    return panels.figure


def _by_item(
    fit: Fits, items: Items, x: X, label: str, ax: Target, values: Callable[[Along], pd.DataFrame]
) -> Figure:
    fits: dict[str, Fit] = named(fit)
    names, alongs = chosen(fits, items), [Along(model, x) for model in fits.values()]
    tables = [values(along) for along in alongs]
    together = isinstance(ax, Axes) and len(names) > 1
    if together and len(fits) > 1:
        raise ValueError("One panel holds several items or several models, but not both.")
    size = (2.6, 1.8) if len(names) > 1 else None
    panels, entries = Panels(ax, 1 if together else len(names), size=size), {}
    heights = np.concatenate([table.to_numpy().ravel() for table in tables])
    low, high = min(0, heights.min()), heights.max()
    for axes in panels.axes:
        if len(fits) == 1:
            others = tables[0][names] if together else tables[0]
            lines = np.stack(np.broadcast_arrays(alongs[0].x, others.to_numpy().T), axis=2)
            axes.add_collection(LineCollection(list(lines), colors=FAINT, linewidths=0.7))
        axes.set_xlim(alongs[0].limits[0], max(along.limits[1] for along in alongs))
        axes.set_ylim(low, high + 0.05 * (high - low))
    if together:
        ranked = tables[0][names].mean().sort_values(ascending=False).index.tolist()
        for name in ranked if len(ranked) <= MOST_LINES else ranked[:3] + ranked[-3:]:
            style = series_style(len(entries))
            (entries[name],) = panels.axes[0].plot(alongs[0].x, tables[0][name], **style)
        panels.legend(entries, None if len(entries) == len(names) else "Highest and lowest")
    else:
        for axes, name in zip(panels.axes, names, strict=True):
            heading(axes, name)
            for number, (model, along, table) in enumerate(zip(fits, alongs, tables, strict=True)):
                (entries[model],) = axes.plot(along.x, table[name], **series_style(number))
        if len(fits) > 1:
            panels.legend(entries)
    panels.label(alongs[0].label, label)
    return panels.figure
