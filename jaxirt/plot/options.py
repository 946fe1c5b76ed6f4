"""A panel for each item, with a curve for each option."""

import math
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox, TransformedBbox

from jaxirt.data.coding import Item
from jaxirt.fitting.results import Fit
from jaxirt.fitting.units import Base, nats_per_item_unit
from jaxirt.plot import canvas
from jaxirt.plot.along import Along, Fits, Items, X, chosen, named, rate, unit
from jaxirt.plot.canvas import GREY, SMALL, Panels, Target, heading, ordered_colours
from jaxirt.plot.points import observed_shares

Quantity = Literal["probability", "surprisal", "sensitivity"]

# Surprisal axes end where an option is this rare, or rare options would flatten the rest.
RAREST = 1e-3


def probability(
    fit: Fits,
    items: Items = None,
    *,
    x: X = "index",
    points: bool = True,
    bands: bool = False,
    against: Fit | None = None,
    legend: bool = True,
    ax: Target = None,
) -> Figure:
    """Each option's probability, with the item's scope in the title and percentile markers.

    Args:
        fit: A one-factor fit, or `{name: fit}` for models side by side, a column each.
        items: One item or several; by default, all.
        x: "index", "arc_length" or "theta".
        points: Show the observed shares in bins of the index, if the fit has its data.
        bands: Show pointwise 95% confidence bands.
        against: Another fit, whose curves are dashed.
        legend: Name the options.
        ax: Axes to draw on, one for each panel.
    """
    return _draw("probability", fit, items, x, "M", ax, points, bands, against, legend)


def surprisal(
    fit: Fits,
    items: Items = None,
    *,
    x: X = "index",
    base: Base = "M",
    points: bool = True,
    bands: bool = False,
    against: Fit | None = None,
    legend: bool = True,
    ax: Target = None,
) -> Figure:
    """Each option's surprisal, with the options of `probability`.

    The axis ends at a probability of 1 in 1,000.
    """
    return _draw("surprisal", fit, items, x, base, ax, points, bands, against, legend)


def sensitivity(
    fit: Fits, items: Items = None, *, x: X = "index", base: Base = "M", ax: Target = None
) -> Figure:
    """The slope of each option's surprisal: per unit of the trait, or of the cycle's index.

    Choosing an option whose slope is negative pushes a person's score up.
    """
    return _draw("sensitivity", fit, items, x, base, ax)


def item_characteristics(fit: Fit, items: Items = None, *, ax: Target = None) -> Figure:
    """Option probabilities along the trait. A binary item has one curve, and its difficulty."""
    names, along = chosen(named(fit), items), Along(fit, "theta")
    panels, curves, table = Panels(ax, len(names)), fit.probability(along.index), fit.parameters()
    shown = [item for item in _items(fit, names) if len(item.labels) > 2]
    colours = option_colours(shown)
    for axes, item in zip(panels.axes, _items(fit, names), strict=True):
        name: Any = item.name
        own = table[table["item"].isin([name])]
        values = own[own["group"] == own["group"].iloc[0]].groupby("parameter")["estimate"]
        single = values.first()[values.size() == 1]
        kinds = [kind for kind in ("slope", "difficulty") if kind in single]
        heading(axes, item.name, ", ".join(f"{kind} {single[kind]:.2f}" for kind in kinds))
        if len(item.labels) > 2:
            _lines(axes, along.x, curves[name], item, colours[name])
        else:
            axes.plot(along.x, curves[name].to_numpy()[:, 1], color=canvas.INK, linewidth=1.7)
            event = f"P({canvas.short(list(item.labels)[-1], 20)})"
            axes.text(0.03, 0.98, event, transform=axes.transAxes, va="top", **SMALL)
            if "difficulty" in single:
                axes.vlines(single["difficulty"], 0, 0.88, GREY, "dashed", linewidth=0.8)
        axes.set(xlim=along.limits, ylim=(0, 1.12), yticks=[0, 0.5, 1])
    panels.label(along.label, "Probability")
    _legends(panels, [(a, colours.get(n, {})) for a, n in zip(panels.axes, names, strict=True)])
    return panels.figure


def option_colours(items: Iterable[Item]) -> dict[Any, dict[Any, str]]:
    """Each item's colours by option. Items on one response scale share them, code by code."""
    codes = {item.name: item.codes for item in items}
    answers = {
        item.name: codes[item.name][:: -1 if item.reversed else 1]
        if set(codes[item.name]) <= set(item.labels)
        else list(item.labels)
        for item in items
    }
    widest, colours = max(answers.values(), key=len, default=[]), {}
    for item in items:
        scale = widest if set(answers[item.name]) <= set(widest) else answers[item.name]
        known = dict(zip(scale, ordered_colours(len(scale)), strict=True))
        colours[item.name] = {label: known.get(label, GREY) for label in item.labels}
    return colours


def _draw(
    quantity: Quantity,
    fit: Fits,
    items: Items,
    x: X,
    base: Base,
    ax: Target,
    points: bool = False,
    bands: bool = False,
    against: Fit | None = None,
    legend: bool = True,
) -> Figure:
    fits = named(fit)
    names = chosen(fits | ({} if against is None else {"against": against}), items)
    alongs = [Along(model, x) for model in fits.values()]
    panels = Panels(ax, len(names) * len(fits), columns=len(fits) if len(fits) > 1 else None)
    # A likelihood of right and wrong is not one of the options chosen.
    comparable = len({tuple(model.coding.n_options) for model in fits.values()}) == 1
    keys = []
    for column, (title, along) in enumerate(zip(fits, alongs, strict=True)):
        model, own = along.fit, panels.axes[column :: len(fits)]
        curves, scopes = _curves(quantity, model, along.index, base), model.item_scopes()
        shares = observed_shares(along) if points else None
        limits = model.bands(along.index, base=base) if bands else None
        other = None if against is None else _curves(quantity, against, along.index, base)
        colours = option_colours(_items(model, names))
        for row, (axes, item) in enumerate(zip(own, _items(model, names), strict=True)):
            name: Any = item.name
            colour = colours[name]
            nats = nats_per_item_unit(base, np.array([len(item.labels)]))[0]
            _lines(axes, along.x, curves[name], item, colour)
            if other is not None:
                _dashed(axes, along.x, other[name], item, colour)
            if limits is not None:
                _bands(axes, along.x, limits.xs(name, level="item"), quantity, colour)
            if shares is not None:
                seen = shares[name].to_numpy()
                seen = seen if quantity == "probability" else -np.log(seen + 1e-300) / nats
                at, each = np.repeat(shares.index, len(colour)), [*colour.values()] * len(seen)
                axes.scatter(at, seen.ravel(), 14, each, linewidths=0.4, edgecolors="w", zorder=3)
            _vertical_axis(axes, quantity, nats)
            axes.set_xlim(along.limits)
            along.mark(axes)
            detail = f"scope {scopes[name]:.1f} bits"
            detail += "" if item.key is None else f", key {canvas.short(item.key, 16)}"
            if title and row == 0 and comparable and np.isfinite(model.loglik):
                detail = f"log-likelihood {model.loglik:,.1f}\n{detail}"
            heading(axes, f"{title}: {name}" if title else name, detail)
            keys.append((axes, colour))
    units = rate(fits, base) if quantity == "sensitivity" else unit(base)
    label = quantity.capitalize() + f" ({units})" * (quantity != "probability")
    panels.label(alongs[0].label, label)
    if legend:
        _legends(panels, keys)
    return panels.figure


def _curves(quantity: Quantity, fit: Fit, index: np.ndarray, base: Base) -> pd.DataFrame:
    if quantity == "probability":
        return fit.probability(index)
    if quantity == "surprisal":
        return fit.surprisal(index, base=base)
    return fit.sensitivity(index, base=base, per="trait")


def _vertical_axis(axes: Axes, quantity: Quantity, nats: float) -> None:
    """Leave room at the top for the names of the percentile markers."""
    if quantity == "probability":
        axes.set(ylim=(0, 1.12), yticks=[0, 0.5, 1])
    elif quantity == "surprisal":
        axes.set_ylim(0, -math.log(RAREST) / nats / 0.9)
        below_markers = TransformedBbox(Bbox([[0, 0], [1, 0.9]]), axes.transAxes)
        for artist in (*axes.lines, *axes.collections):
            artist.set_clip_box(below_markers)
    else:
        axes.axhline(0, color=GREY, linewidth=0.6, zorder=1)
        axes.margins(y=0.15)


def _items(fit: Fit, names: list) -> list[Item]:
    by_name = {item.name: item for item in fit.coding.items}
    return [by_name[name] for name in names]


def _lines(axes: Axes, x: np.ndarray, curves: Any, item: Item, colours: dict) -> None:
    key = item.key
    for (label, colour), y in zip(colours.items(), curves.to_numpy().T, strict=True):
        width = 1.6 if key is None else 2.6 if label == key else 1.2
        axes.plot(x, y, color=colour, linewidth=width, label=str(label))


def _dashed(axes: Axes, x: np.ndarray, curves: pd.DataFrame, item: Item, colours: dict) -> None:
    """A model of right and wrong has a curve for the key alone."""
    if item.key is not None:
        curves = curves.rename(columns={"right": item.key})
    for label in (label for label in colours if label in curves):
        axes.plot(x, curves[label], color=colours[label], linewidth=0.9, linestyle=(0, (4, 2)))


def _bands(axes: Axes, x: np.ndarray, bands: Any, quantity: str, colours: dict) -> None:
    low, high = (
        bands[f"{quantity}_{end}"].to_numpy().reshape(len(x), -1).T for end in ("lower", "upper")
    )
    for colour, lower, upper in zip(colours.values(), low, high, strict=True):
        axes.fill_between(x, lower, upper, color=colour, alpha=0.16, linewidth=0)


def _legends(panels: Panels, keys: list[tuple[Axes, dict]]) -> None:
    """One legend if each code has one colour throughout, and otherwise one beside each panel."""

    def entries(colours: dict) -> dict:
        return {label: Line2D([], [], color=c, linewidth=2) for label, c in colours.items()}

    shared: dict = {}
    for _, colours in sorted(keys, key=lambda key: -len(key[1])):
        shared = shared | colours
    same = all(colours.items() <= shared.items() for _, colours in keys)
    if same and len(set(shared.values())) == len(shared) > 0:
        return panels.legend(entries(shared), "Option")
    for axes, colours in keys:
        if colours:
            canvas.legend(axes, entries(colours), loc="upper left", bbox_to_anchor=(1, 1.05))
    if panels.own and shared:
        extra = 0.5 + 0.065 * max(len(canvas.short(label)) for label in shared)
        width, height = panels.figure.get_size_inches()
        tall = max(1, max(len(colours) for _, colours in keys) / 8)
        panels.figure.set_size_inches(width + extra * panels.columns, height * tall)
