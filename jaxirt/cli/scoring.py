"""The command that scores a file with a saved model."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from jaxirt.cli import flags
from jaxirt.cli.flags import Text, split
from jaxirt.cli.output import NOT_CONVERGED, refuse_overwriting, write_csv, write_results
from jaxirt.cli.running import running
from jaxirt.data.notices import notify
from jaxirt.fitting.jpd import JPDFit
from jaxirt.fitting.jpd.reading import open_rows
from jaxirt.fitting.results import Fit
from jaxirt.fitting.saving import load


def score(
    model: Annotated[Path, typer.Argument(help="A saved model, such as graded.jaxirt.")],
    file: flags.File,
    out: Annotated[Path | None, typer.Option(help="CSV file. Default: standard output.")] = None,
    method: Annotated[Text, typer.Option(help="eap, map, ml, wle or index.")] = None,
    id: flags.Id = None,
    group: flags.Group = None,
    missing: flags.Missing = None,
    item: flags.Item = None,
    response: flags.Response = None,
    sep: flags.Sep = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    header: flags.Header = None,
    skip: flags.Skip = None,
    sheet: flags.Sheet = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Score new people with a saved model. Their file is read as the calibration's was."""
    with running():
        if out is not None:
            refuse_overwriting(out.parent, [out.name], overwrite, model, file)
        fit = load(model)
        reading: dict = {"id": id, "missing": split(missing), "sep": sep, "decimal": decimal}
        reading |= {"encoding": encoding, "header": header, "skip": skip, "sheet": sheet}
        if isinstance(fit, Fit):
            data = fit.coding.read(file, group=group, item=item, response=response, **reading)
            scores = fit.score(data, **{"method": method} if method else {})
        elif not isinstance(fit, JPDFit):
            raise ValueError(f"{model} holds simulation results, and no model to score with.")
        elif method or group or item or response:
            raise ValueError("A JPD index takes no --method, --group, --item or --response.")
        else:
            scores = fit.score(open_rows(fit.columns, file, fit.id, **reading))
        if out is None:
            write_csv(scores, sys.stdout)
        else:
            write_results(out.parent, {out.name: scores})
        if not fit.converged:
            notify("These scores come from a fit that has not converged.")
            raise typer.Exit(NOT_CONVERGED)
