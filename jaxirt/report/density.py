"""The report on a joint density."""

from collections.abc import Iterator
from os import PathLike
from typing import Any

import pandas as pd

from jaxirt import plot
from jaxirt.fitting.jpd import JPDFit
from jaxirt.plot.density import row_weights
from jaxirt.report.page import Finding, bare, count, number, panel, prose, svg, tile, write_page


def write_jpd_report(
    path: str | PathLike, fit: JPDFit, table: Any = None, *, source: str = ""
) -> list[Finding]:
    """Write whether the density is an index, its indicators and its scores as one HTML page.

    `table` holds the rows to show: by default, those that were fitted. `source` is what to call
    the data in the heading. The page names no person. It returns the findings.
    """
    found = list(_findings(fit))
    write_page(path, "density.html", found, source, lambda: _content(fit, table))
    return found


def _findings(fit: JPDFit) -> Iterator[Finding]:
    if fit.codirectional:
        yield Finding("fine", "The density is an index", fit.verdict)
    else:
        failing = tuple(fit.items[~fit.directionality()["passes"].to_numpy(bool)])
        title = "The density is not an index of these indicators"
        yield Finding("problem", title, fit.verdict, "indicators", "not followed", failing)
    if fit.converged:
        yield Finding("fine", "Every regression converged")
    else:
        stuck = tuple(fit.items[~fit.item_table()["converged"].to_numpy(bool)])
        text = f"They are those of {prose(stuck)}. Do not rely on the scores; try another family."
        title = "Some regressions did not converge"
        yield Finding("problem", title, text, "indicators", "not converged", stuck)
    rho: Any = fit.unidirectionality()["spearman"]
    if len(against := rho[rho < 0].sort_values()):
        title = count(len(against), "pair of indicators disagrees", "pairs of indicators disagree")
        pairs = prose((f"{a} with {b} ({number(x)})" for (a, b), x in against.to_dict().items()), 6)
        text = f"The rank correlation is negative for {pairs}. Reverse any that run the other way."
        clear = against.min() * fit.n_persons**0.5 < -3
        yield Finding("problem" if clear else "note", title, text, "indicators")
    else:
        text = f"Their rank correlations run from {rho.min():.2f} to {rho.max():.2f}."
        yield Finding("fine", "The indicators agree in direction", text)
    if fit.n_incomplete:
        title = count(fit.n_incomplete, "person has", "people have") + " no score"
        yield Finding("note", title, "A density needs every indicator, and they lack one or more.")


def _content(fit: JPDFit, table: Any) -> dict[str, Any]:
    values, scores, weights = fit.indicators(table), fit.score(table), row_weights(fit, table)
    has_index = bool(scores["index"].notna().any())
    name = "JPD index" if has_index else "Log density"
    score = scores["index" if has_index else "log_density"].rename(name)
    plain = ((values - values.mean()) / values.std()).mean(axis=1, skipna=False)
    both = pd.DataFrame({"Mean z-score": plain.to_numpy(), name: score.to_numpy()})
    tiles = [tile() for _ in fit.items]
    plot.indicators(fit, table, ax=tiles)
    items = fit.item_table().reset_index().to_dict("records")
    drawn = {
        "directionality": plot.directionality(fit, ax=panel(height=1.3 + 0.22 * len(items))),
        "distribution": plot.score_distribution(score, weights=weights, ax=panel()),
        "scatter": plot.score_scatter(both, ax=panel()),
    }
    gaps = fit.family_comparison()["delta_bic"]
    return {
        "fit": fit,
        "name": name,
        "has_index": has_index,
        "scores": scores,
        "items": [row | {"drawing": bare(axes)} for row, axes in zip(items, tiles, strict=True)],
        "families": {item: own.droplevel(0) for item, own in gaps.groupby(level=0, sort=False)},
        "figures": {key: svg(figure) for key, figure in drawn.items()},
    }
