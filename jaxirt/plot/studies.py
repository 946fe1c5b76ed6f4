"""The results of a simulation study, with a colour for each condition."""

from collections.abc import Iterator
from typing import Any, Literal

import pandas as pd
from matplotlib.figure import Figure

from jaxirt.fitting.studies import Study
from jaxirt.plot.canvas import FAINT, GREY, Panels, Target, heading, series_style

_QUANTITIES = {"estimate": "Estimate", "bias": "Bias", "rmse": "RMSE"}
_SIZE = (3.1, 2.8)


def recovery(
    study: Study, quantity: Literal["estimate", "bias", "rmse"] = "estimate", *, ax: Target = None
) -> Figure:
    """Each parameter's mean estimate, bias or RMSE against its true value; a panel per kind.

    Bars hold 95% of the estimates or, for bias and RMSE, are 95% Monte Carlo intervals.
    """
    if quantity not in _QUANTITIES:
        raise ValueError(f'quantity must be "estimate", "bias" or "rmse", not {quantity!r}.')
    table = study.summary()
    if quantity == "estimate":
        table = table.assign(y=table["mean"])
    else:
        y, reach = table[quantity], 1.96 * table[f"{quantity}_mcse"]
        table = table.assign(y=y, lower=y - reach, upper=y + reach)
    panels = _against_truth(study, table, _QUANTITIES[quantity], ax)
    for axes in panels.axes:
        start = axes.get_xlim()[0]
        through = (start, start) if quantity == "estimate" else (start, 0)
        axes.axline(through, slope=quantity == "estimate", color=GREY, linewidth=0.8, zorder=0)
    return panels.figure


def coverage(study: Study, *, confidence: float = 0.95, ax: Target = None) -> Figure:
    """How often each parameter's interval held its true value.

    If the intervals are right, 95% of the dots lie in the grey band.
    """
    table = study.summary(confidence=confidence).dropna(subset="coverage")
    if table.empty:
        raise ValueError("The study has no standard errors, and so no coverage.")
    y = table["coverage"]
    panels = _against_truth(study, table.assign(y=y, lower=y, upper=y), "Coverage", ax)
    reach = 1.96 * (confidence * (1 - confidence) / table["replications"].median()) ** 0.5
    for axes in panels.axes:
        axes.axhspan(confidence - reach, min(1, confidence + reach), color=FAINT, lw=0, zorder=0)
        axes.axhline(confidence, color=GREY, linewidth=0.8, zorder=0)
        axes.set_ylim(min(y.min(), confidence - 2 * reach) - 0.02, 1.01)
    return panels.figure


def score_recovery(study: Study, *, ax: Target = None) -> Figure:
    """Bias and RMSE along the trait: of the model's scores (solid) and sum scores (dashed)."""
    table, panels, entries = study.recovery(), Panels(ax, 2, size=(3.7, 2.9)), {}
    for number, (name, rows) in enumerate(_conditions(study, table, "factor")):
        for score, part in rows.groupby("score"):
            style = series_style(number) | {"linestyle": "-" if score == "model" else "--"}
            label = f"{name}: {score} score" if name else f"{score} score".capitalize()
            for axes, column in zip(panels.axes, ("bias", "rmse"), strict=True):
                y, reach = part[column], 1.96 * part[f"{column}_mcse"]
                (entries[label],) = axes.plot(part["theta"], y, **style)
                shade = {"color": style["color"], "alpha": 0.15, "linewidth": 0}
                axes.fill_between(part["theta"], y - reach, y + reach, **shade)
    for axes, label in zip(panels.axes, ("Bias", "RMSE"), strict=True):
        axes.axhline(0, color=GREY, linewidth=0.8, zorder=0)
        Panels(axes).label("True trait (standard units)", label)
    panels.legend(entries)
    return panels.figure


def _conditions(study: Study, table: pd.DataFrame, *more: str) -> Iterator[tuple[str, Any]]:
    keys = [key for key in (*study.cells[0].labels, *more) if key in table]
    if not keys:
        yield "", table
        return
    for levels, rows in table.groupby(keys, sort=False):
        words = [x if isinstance(x, str) else f"{k} {x}" for k, x in zip(keys, levels, strict=True)]
        yield ", ".join(words), rows


def _against_truth(study: Study, table: pd.DataFrame, label: str, ax: Target) -> Panels:
    if table.empty:
        raise ValueError("The fitted models share no parameter with the truth, or none converged.")
    kinds = table["parameter"].unique()
    panels, entries = Panels(ax, len(kinds), size=_SIZE), {}
    conditions = list(_conditions(study, table))
    for axes, kind in zip(panels.axes, kinds, strict=True):
        heading(axes, kind.capitalize())
        for number, (name, rows) in enumerate(conditions):
            own, colour = rows[rows["parameter"] == kind], series_style(number)["color"]
            marker = "oDs^v"[number % 5]
            axes.vlines(own["truth"], own["lower"], own["upper"], colour, linewidth=1, alpha=0.5)
            entries[name] = axes.scatter(own["truth"], own["y"], 14, colour, marker=marker)
    panels.label("True value", label)
    if len(entries) > 1:
        panels.legend(entries)
    return panels
