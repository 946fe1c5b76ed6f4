"""The standard analysis of a scale, and its files."""

from pathlib import Path

import typer

from jaxirt.cli.output import NOT_CONVERGED, write_results
from jaxirt.data.responses import Responses
from jaxirt.fitting.calibration import fit
from jaxirt.fitting.progress import progress
from jaxirt.fitting.surprisal import fit_surprisal

RESULTS = ("items.csv", "scores.csv", "graded.jaxirt", "surprisal.jaxirt", "report.html")


def analyse(data: Responses, out: Path, *, source: str = "", report: bool = True) -> None:
    """Write `RESULTS`. `source` is what the report calls the data."""
    # This loads matplotlib, which the other commands can do without.
    from jaxirt.report import tables, write_report

    with progress("Analysing", 3) as bar:
        graded = fit(data)
        bar.update()
        curves = fit_surprisal(data)
        bar.update()
        results: dict = {
            "items.csv": tables.item_table(graded, curves),
            "scores.csv": tables.score_table(graded, curves),
            "graded.jaxirt": graded.save,
            "surprisal.jaxirt": curves.save,
        }
    findings = []
    if report:
        results["report.html"] = lambda path: findings.extend(
            write_report(path, graded, curves, source=source)
        )
    write_results(out, results)
    if not report:
        # An earlier run's report would pass for this one's.
        (out / "report.html").unlink(missing_ok=True)

    typer.echo(f"{data!r}\n\n{graded!r}\n\n{curves!r}\n")
    if pressing := [finding.title for finding in findings if finding.level in ("problem", "note")]:
        typer.echo("Needs attention:\n" + "".join(f"  {title}\n" for title in pressing))
    typer.echo("Results: " + ", ".join(str(out / name) for name in results))
    if not (graded.converged and curves.converged):
        raise typer.Exit(NOT_CONVERGED)
