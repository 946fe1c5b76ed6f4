"""The standard analysis of a scale, and its files."""

from pathlib import Path

import pandas as pd
import typer

from jaxirt.cli.output import NOT_CONVERGED, write_results
from jaxirt.data.responses import Responses
from jaxirt.fitting.calibration import fit
from jaxirt.fitting.progress import progress
from jaxirt.fitting.surprisal import fit_surprisal

RESULTS = ("items.csv", "scores.csv", "report.html")


def analyse(data: Responses, out: Path, *, source: str = "", report: bool = True) -> None:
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
    results: dict = {"items.csv": items, "scores.csv": scores}
    findings = []
    if report:
        from jaxirt.report import write_report

        results["report.html"] = lambda path: findings.extend(
            write_report(path, graded, curves, source=source)
        )
    write_results(out, results)

    typer.echo(f"{data!r}\n\n{graded!r}\n\n{curves!r}\n")
    if pressing := [finding.title for finding in findings if finding.level in ("problem", "note")]:
        typer.echo("Needs attention:\n" + "".join(f"  {title}\n" for title in pressing))
    typer.echo("Results: " + ", ".join(str(out / name) for name in results))
    if not (graded.converged and curves.converged):
        raise typer.Exit(NOT_CONVERGED)
