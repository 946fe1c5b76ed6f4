"""The report on a scale: the graded model beside the surprisal curves."""

from os import PathLike
from typing import Any

import numpy as np
from markupsafe import Markup

from jaxirt import plot
from jaxirt.fitting.parametric import ParametricFit
from jaxirt.fitting.progress import progress
from jaxirt.fitting.surprisal import SurprisalFit
from jaxirt.plot.canvas import short
from jaxirt.plot.options import option_colours
from jaxirt.report.evidence import SAMPLE, Evidence
from jaxirt.report.findings import LIMITS, findings, verdict
from jaxirt.report.page import Finding, bare, panel, svg, tile, write_page

# Longer tests have every item in the table, but no figure that lists them all.
MOST_ITEMS = 80


def write_report(
    path: str | PathLike, graded: ParametricFit, curves: SurprisalFit, *, source: str = ""
) -> list[Finding]:
    """Write what needs attention, the two models, the items and the scores as one HTML page.

    The page names no person. It returns the findings.

    Args:
        path: The file to write.
        graded: The result of `fit(data)`.
        curves: The result of `fit_surprisal(data)`, for the same data.
        source: What to call the data in the heading.
    """
    unusual = curves.cycles or curves.coding.has_missing_option
    if unusual or set(graded.families) - {"graded", "2pl"} or len(graded.factors) > 1:
        raise ValueError("The report takes the default fit(data) and fit_surprisal(data).")
    if not np.array_equal(graded.responses().answers, curves.responses().answers):
        raise ValueError("The two fits must be of the same data.")
    evidence = Evidence(graded, curves)
    found = findings(evidence)
    write_page(path, "scale.html", found, source, lambda: _content(evidence, found))
    return found


def _content(e: Evidence, found: list[Finding]) -> dict[str, Any]:
    answered = e.scores["theta"].notna()
    odd = None if e.person_fit is None else e.people(e.person_fit["zh"] < LIMITS["zh"])
    return {
        "e": e,
        "limits": LIMITS,
        "sample": SAMPLE,
        "verdict": verdict(e),
        "items": _items(e, found),
        "figures": _figures(e),
        "missing": 1 - e.people((e.data.answers >= 0).mean(0)) / e.people(answered),
        "unscored": int((~answered).sum()),
        "odd": odd,
        "rivals": _rivals(e),
    }


def _items(e: Evidence, found: list[Finding]) -> list[dict[str, Any]]:
    table = e.items
    for part, prefix in ((e.classical, ""), (e.item_fit, "fit_"), (e.dif, "dif_")):
        table = table if part is None else table.join(part.add_prefix(prefix))
    colours, rows = option_colours(e.curves.coding.items), []
    shares = e.options["share"].to_dict()
    for item, row in zip(e.curves.coding.items, table.to_dict("records"), strict=True):
        steps = [x for name, x in row.items() if str(name).startswith("difficulty")]
        options = [(code, c, shares[item.name, code]) for code, c in colours[item.name].items()]
        extra = {"name": item.name, "key": item.key, "options": options}
        rows.append(row | extra | {"steps": [x for x in steps if np.isfinite(x)]})
    flagged = {name for finding in found for name in finding.items}
    shown = sorted(rows, key=lambda row: row["name"] not in flagged)[:MOST_ITEMS]
    with progress("Drawing", 2 * len(shown)) as bar:
        for draw in (plot.probability, plot.surprisal):
            tiles, kind = [tile() for _ in shown], draw.__name__
            draw(e.curves, [r["name"] for r in shown], against=e.graded, legend=False, ax=tiles)
            for row, axes in zip(shown, tiles, strict=True):
                row[kind] = bare(axes)
                bar.update()
    return rows


def _figures(e: Evidence) -> dict[str, Markup]:
    fits, n = {"Surprisal": e.curves, "Graded": e.graded}, len(e.items)
    margin = 0.065 * max(len(short(name)) for name in e.items.index)
    theta, index = e.scores["theta"].rename("Graded θ"), e.scores["index"].rename("Surprisal index")
    weights, some = e.data.row_weights(), slice(None, None, 1 + len(theta) // SAMPLE)
    pair: dict = {theta.name: theta.to_numpy()[some], index.name: index.to_numpy()[some]}
    precision = [panel(), panel()]
    plot.test_information(fits, ax=precision)
    drawn = {
        "information": precision[0].figure,
        "error": precision[1].figure,
        "scope": plot.cumulative_scope(fits, ax=panel()),
        "scatter": plot.score_scatter(pair, ax=panel()),
        "theta": plot.score_distribution(theta, weights=weights, ax=panel()),
        "index": plot.score_distribution(index, weights=weights, ax=panel()),
    }
    if e.dimensions is not None:
        drawn["scree"] = plot.scree(e.dimensions, ax=panel())
    if n <= MOST_ITEMS:
        tall, side = 1.5 + (0.2 if n < 20 else 0.15) * n, max(3.2, 1.4 + 0.125 * n) + margin
        drawn["scopes"] = plot.item_scopes(fits, ax=panel(4 + max(0.9, margin), tall))
        drawn["map"] = plot.person_item_map(e.graded, ax=panel(4 + max(0.9, margin), tall))
        if e.pairs is not None:
            drawn["dependence"] = plot.local_dependence(e.pairs, ax=panel(side + 0.9, side))
    return {name: svg(figure) for name, figure in drawn.items()}


def _rivals(e: Evidence) -> dict[int, Markup]:
    """By row number, F of the three people with several minima whose index is least certain."""
    spread = e.scores["se_index"].where(e.scores["n_minima"] > 1).reset_index(drop=True)
    rows = spread.dropna().drop_duplicates().nlargest(3).index.to_numpy()
    tiles = [tile() for _ in rows]
    if tiles:
        plot.person_curves(e.curves, e.data.take(rows), ax=tiles)
    return {row + 1: bare(axes) for row, axes in zip(rows, tiles, strict=True)}
