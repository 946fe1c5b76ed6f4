"""The standard analysis of a scale, and its files."""

from pathlib import Path

import pandas as pd
import typer

from jaxirt.cli.output import NOT_CONVERGED, write_results
from jaxirt.data.responses import Responses
from jaxirt.fitting.calibration import fit
from jaxirt.fitting.progress import progress
from jaxirt.fitting.surprisal import fit_surprisal

RESULTS = ("items.csv", "scores.csv")


def analyse(data: Responses, out: Path) -> None:
    with progress("Analysing", 4) as bar:
        graded = fit(data)
        bar.update()
        curves = fit_surprisal(data)
        bar.update()
        # The groups share their items, so the first one's rows say it all.
        items = graded.item_table().head(len(data.items)).set_axis(graded.coding.index())
        items = items.assign(
            scope_graded=graded.item_scopes(),
            scope_surprisal=curves.item_scopes(),
            edf_surprisal=curves.edf,
        )
        items.insert(0, "options", [" < ".join(map(str, i.labels)) for i in graded.coding.items])
        bar.update()
        scores = pd.concat(
            [graded.score(), curves.score().rename(columns={"se": "se_index"})], axis=1
        )
        if scores.index.name is None:
            scores.index = pd.RangeIndex(1, len(scores) + 1, name="row")
        bar.update()
    write_results(out, dict(zip(RESULTS, (items, scores), strict=True)))

    typer.echo(f"{data!r}\n\n{graded!r}\n\n{curves!r}\n")
    if several := (scores["n_minima"] > 1).sum():
        typer.echo(f"{several:,} people have several minima of F (n_minima); the lowest counts.")
    typer.echo("Results: " + ", ".join(str(out / name) for name in RESULTS))
    if not (graded.converged and curves.converged):
        raise typer.Exit(NOT_CONVERGED)
