"""Commands and their flags."""

import sys
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

from jaxirt.cli import flags
from jaxirt.cli.analysis import RESULTS, analyse
from jaxirt.cli.flags import List, Text, plain_messages, split
from jaxirt.cli.output import NOT_CONVERGED, refuse_overwriting, write_results
from jaxirt.data.codes import as_code, require
from jaxirt.data.examples import simulated_depression_scale
from jaxirt.data.files import open_table, read, write_csv
from jaxirt.data.notices import notify
from jaxirt.data.responses import Responses
from jaxirt.fitting.results import Fit
from jaxirt.fitting.saving import load

app = typer.Typer(
    help="Turn questionnaire and test answers into scores.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Report = Annotated[bool, typer.Option(help="Write report.html, which takes the most time.")]
Group = Annotated[Text, typer.Option(help="Column of group labels.")]
Item = Annotated[Text, typer.Option(help="In a long file, the column that names the item.")]
Response = Annotated[Text, typer.Option(help="In a long file, the column of answers.")]


@app.command()
def analyze(
    file: flags.File,
    out: flags.Out,
    items: Annotated[List, typer.Option(help="Item columns, as N1,N2,N3. Default: all.")] = None,
    id: flags.Id = None,
    group: Group = None,
    frequency: flags.Frequency = None,
    weights: flags.Weights = None,
    missing: flags.Missing = None,
    categories: flags.Categories = None,
    reverse: Annotated[List, typer.Option(help="Reverse-keyed items.")] = None,
    key: Annotated[List, typer.Option(help="Right answers, as q1=B,q2=D.")] = None,
    item: Item = None,
    response: Response = None,
    sep: flags.Sep = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    header: flags.Header = None,
    skip: flags.Skip = None,
    sheet: flags.Sheet = None,
    report: Report = True,
    overwrite: flags.Overwrite = False,
) -> None:
    """Fit the graded model and surprisal curves; write tables, scores, a report and the models."""
    with plain_messages():
        refuse_overwriting(out, RESULTS, overwrite, file)
        data = read(
            file,
            items=split(items) or None,
            id=id,
            group=group,
            frequency=frequency,
            weights=weights,
            missing=split(missing),
            categories=split(categories) or None,
            reverse=split(reverse),
            key={name: code for name, _, code in (entry.partition("=") for entry in split(key))},
            item=item,
            response=response,
            sep=sep,
            decimal=decimal,
            encoding=encoding,
            header=header,
            skip=skip,
            sheet=sheet,
        )
        analyse(data, out, source=file.name, report=report)


@app.command()
def demo(
    out: flags.Out = Path("results/demo"), report: Report = True, overwrite: flags.Overwrite = False
) -> None:
    """Analyse a simulated depression scale like the PHQ-9."""
    with plain_messages():
        refuse_overwriting(out, RESULTS, overwrite)
        typer.echo("SIMULATED DATA: a scale like the PHQ-9, with no real person's answers.\n")
        data = Responses(simulated_depression_scale())
        analyse(data, out, source="Simulated depression scale", report=report)


@app.command()
def score(
    model: Annotated[Path, typer.Argument(help="A saved model, such as graded.jaxirt.")],
    file: flags.File,
    out: Annotated[Path | None, typer.Option(help="CSV file. Default: standard output.")] = None,
    method: Annotated[Text, typer.Option(help="eap, map, ml, wle or index.")] = None,
    id: flags.Id = None,
    group: Group = None,
    missing: flags.Missing = None,
    item: Item = None,
    response: Response = None,
    sep: flags.Sep = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    header: flags.Header = None,
    skip: flags.Skip = None,
    sheet: flags.Sheet = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Score new people with a saved model. Their file is read as the calibration's was."""
    with plain_messages():
        if out is not None:
            refuse_overwriting(out.parent, [out.name], overwrite, model, file)
        fit = load(model)
        reading: dict = {"sep": sep, "decimal": decimal, "encoding": encoding}
        reading |= {"header": header, "skip": skip, "sheet": sheet}
        if isinstance(fit, Fit):
            roles = {"id": id, "group": group, "item": item, "response": response}
            data = fit.coding.read(file, missing=split(missing), **roles, **reading)
            scores = fit.score(data, **{"method": method} if method else {})
        elif not hasattr(fit, "indicators"):
            raise ValueError(f"{model} holds simulation results, and no model to score with.")
        elif method or group or item or response:
            raise ValueError("A JPD index takes no --method, --group, --item or --response.")
        else:
            scores = fit.score(_indicators(fit, file, id, split(missing), reading))
        if scores.index.name is None:
            scores.index = pd.RangeIndex(1, len(scores) + 1, name="row")
        if out is None:
            write_csv(scores, sys.stdout)
        else:
            write_results(out.parent, {out.name: scores})
        if not fit.converged:
            notify("These scores come from a fit that has not converged.")
            raise typer.Exit(NOT_CONVERGED)


def _indicators(fit: Any, file: Path, id: Text, missing: list, reading: dict) -> pd.DataFrame:
    """The table for a JPD index, with its ids as the index."""
    name = id or fit.id or "id"
    words = [code for column in fit.columns for code in column.codes or ()]
    table = open_table(file, {"id": name, "missing": missing, "categories": words}, **reading)
    require("The table has no column", [id] if id else [], table.columns)
    table = table.set_index(name) if name in table and name not in fit.items else table
    table = table.rename(columns={str(item): item for item in fit.items})
    return table.mask(table.isin(list(map(as_code, missing))))
