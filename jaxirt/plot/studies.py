"""The results of a simulation study, with a colour for each condition."""

from typing import Any, Literal

import pandas as pd
from matplotlib.figure import Figure

from jaxirt.fitting.studies import Study
from jaxirt.plot.canvas import FAINT, GREY, Panels, Target, heading, series_marks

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
        start, slope = axes.get_xlim()[0], float(quantity == "estimate")
        axes.axline((start, slope * start), slope=slope, color=GREY, linewidth=0.8, zorder=0)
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
    for name, rows, colour, _ in _conditions(study, table, "factor"):
        for score, part in rows.groupby("score"):
            dashes = "-" if score == "model" else "--"
            label = f"{name}: {score} score" if name else f"{score} score".capitalize()
            for axes, column in zip(panels.axes, ("bias", "rmse"), strict=True):
                x, y, reach = part["theta"], part[column], 1.96 * part[f"{column}_mcse"]
                (entries[label],) = axes.plot(x, y, dashes, color=colour, lw=1.7)
                axes.fill_between(x, y - reach, y + reach, color=colour, alpha=0.15, lw=0)
    for axes in panels.axes:
        axes.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    panels.label_each("True trait (standard units)", ("Bias", "RMSE"))
    panels.legend(entries)
    return panels.figure


def _conditions(study: Study, table: pd.DataFrame, *more: str) -> list[tuple[str, Any, str, str]]:
    """Each condition's name, rows, colour and marker."""
    keys = [key for key in (*study.cells[0].labels, *more) if key in table]
    parts = list(table.groupby(keys, sort=False)) if keys else [((), table)]
    conditions = []
    for (levels, rows), marks in zip(parts, series_marks(len(parts)), strict=True):
        words = [x if isinstance(x, str) else f"{k} {x}" for k, x in zip(keys, levels, strict=True)]
        conditions.append((", ".join(words), rows, *marks))
    return conditions


def _against_truth(study: Study, table: pd.DataFrame, label: str, ax: Target) -> Panels:
    if table.empty:
        raise ValueError("The fitted models share no parameter with the truth, or none converged.")
    kinds = table["parameter"].unique()
    panels, entries = Panels(ax, len(kinds), size=_SIZE), {}
    conditions = _conditions(study, table)
    for axes, kind in zip(panels.axes, kinds, strict=True):
        heading(axes, kind.capitalize())
        for name, rows, colour, marker in conditions:
            own = rows[rows["parameter"] == kind]
            axes.vlines(own["truth"], own["lower"], own["upper"], colour, linewidth=1, alpha=0.5)
            entries[name] = axes.scatter(own["truth"], own["y"], 14, colour, marker=marker)
    panels.label("True value", label)
    if len(entries) > 1:
        panels.legend(entries)
    return panels
