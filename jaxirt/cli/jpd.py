"""The command for the joint-density index."""

from typing import Annotated, Any

import pandas as pd
import typer

from jaxirt.cli import flags
from jaxirt.cli.flags import List, Text, plain_messages, split
from jaxirt.cli.output import NOT_CONVERGED, refuse_overwriting, write_results
from jaxirt.data.files import open_table
from jaxirt.fitting.jpd import fit_jpd

TABLES = ("scores.csv", "items.csv", "pairs.csv", "conditionals.csv")
MODEL, REPORT = "jpd.jaxirt", "report.html"


def jpd(
    file: flags.File,
    out: flags.Out,
    items: Annotated[List, typer.Option(help="Indicator columns, as a,b,c. Default: all.")] = None,
    id: flags.Id = None,
    frequency: flags.Frequency = None,
    weights: flags.Weights = None,
    missing: flags.Missing = None,
    categories: flags.Categories = None,
    reverse: Annotated[List, typer.Option(help="Reverse-keyed indicators.")] = None,
    families: Annotated[List, typer.Option(help="One for all, or as visits=pig,ed=zip.")] = None,
    link: Annotated[Text, typer.Option(help="Of Gamma columns: log or identity.")] = None,
    shift: Annotated[float, typer.Option(help="Added to Gamma columns.")] = 0.0,
    penalty: Annotated[float | None, typer.Option(help="On slopes; 0 for plain ML.")] = None,
    count_predictors: Annotated[str, typer.Option(help="log1p or raw.")] = "log1p",
    orders: Annotated[List, typer.Option(help="all, a number to sample, or as c,a,b.")] = None,
    bootstrap: Annotated[int, typer.Option(help="Resamples for standard errors.")] = 0,
    seed: Annotated[int, typer.Option(help="For sampled orders and resamples.")] = 0,
    force_index: Annotated[
        bool, typer.Option("--force-index", help="Rescale a density that is no index.")
    ] = False,
    sep: flags.Sep = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    header: flags.Header = None,
    skip: flags.Skip = None,
    sheet: flags.Sheet = None,
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
    overwrite: flags.Overwrite = False,
) -> None:
    """Fit the joint-density index; write scores, tables, a report and the model."""
    with plain_messages():
        refuse_overwriting(out, (*TABLES, MODEL, REPORT), overwrite, file)
        options: dict[str, Any] = {"id": id, "frequency": frequency, "weights": weights}
        options |= {"items": split(items) or None, "categories": split(categories) or None}
        options |= {"missing": split(missing), "reverse": split(reverse)}
        reading: dict[str, Any] = {"sep": sep, "decimal": decimal, "encoding": encoding}
        table = open_table(file, options, header=header, skip=skip, sheet=sheet, **reading)
        options |= {"link": link, "shift": shift, "count_predictors": count_predictors}
        options |= {"families": _families(split(families)), "orders": _orders(split(orders))}
        options |= {} if penalty is None else {"penalty": penalty}
        fit = fit_jpd(table, seed=seed, force_index=force_index, **options)

        scores = fit.score()
        if bootstrap:
            scores[["se", "index_se"]] = fit.bootstrap(bootstrap, seed=seed).to_numpy()
        if scores.index.name is None:
            scores.index = pd.RangeIndex(1, len(scores) + 1, name="row")
        regressions = fit.conditionals().set_index("response")
        for name in ("predictors", "slopes", "thresholds"):
            regressions[name] = [str(list(x)) for x in regressions[name]]
        tables = scores, fit.item_table(), fit.unidirectionality(), regressions
        results: dict[str, Any] = dict(zip(TABLES, tables, strict=True)) | {MODEL: fit.save}
        if report:
            from jaxirt.report import write_jpd_report  # Loads matplotlib.

            results[REPORT] = lambda path: write_jpd_report(path, fit, source=file.name)
        write_results(out, results)
        if not report:
            (out / REPORT).unlink(missing_ok=True)
        typer.echo(f"{fit!r}\n\nResults: " + ", ".join(str(out / name) for name in results))
        if not fit.converged:
            raise typer.Exit(NOT_CONVERGED)


def _families(entries: list[str]) -> Any:
    if entries and all("=" in entry for entry in entries):
        return {name: family for name, _, family in (x.rpartition("=") for x in entries)}
    return entries if len(entries) > 1 else "".join(entries) or "auto"


def _orders(entries: list[str]) -> Any:
    if len(entries) != 1:
        return entries or None
    return int(entries[0]) if entries[0].isdecimal() else entries[0]
