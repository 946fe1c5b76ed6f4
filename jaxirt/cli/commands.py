"""Commands and their flags."""

from pathlib import Path
from typing import Annotated

import typer

from jaxirt.cli.analysis import RESULTS, analyse
from jaxirt.cli.flags import List, Out, Overwrite, plain_messages, split
from jaxirt.cli.output import refuse_overwriting
from jaxirt.data.examples import simulated_depression_scale
from jaxirt.data.files import read
from jaxirt.data.responses import Responses

app = typer.Typer(
    help="Turn questionnaire and test answers into scores.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def analyze(
    file: Annotated[Path, typer.Argument(help="CSV file: a header, then a row per person.")],
    out: Out,
    items: Annotated[List, typer.Option(help="Item columns, as N1,N2,N3. Default: all.")] = None,
    id: Annotated[str | None, typer.Option(help="Column that identifies people.")] = None,
    group: Annotated[str | None, typer.Option(help="Column of group labels.")] = None,
    frequency: Annotated[str | None, typer.Option(help="Column of people per row.")] = None,
    weights: Annotated[str | None, typer.Option(help="Column of sampling weights.")] = None,
    missing: Annotated[List, typer.Option(help="Codes of missing answers, as -99,9.")] = None,
    categories: Annotated[List, typer.Option(help="Codes from lowest to highest.")] = None,
    reverse: Annotated[List, typer.Option(help="Reverse-keyed items.")] = None,
    key: Annotated[List, typer.Option(help="Right answers, as q1=B,q2=D.")] = None,
    sep: Annotated[str, typer.Option(help="Character between columns.")] = ",",
    overwrite: Overwrite = False,
) -> None:
    """Fit the graded model and surprisal curves, and write items.csv and scores.csv."""
    with plain_messages():
        refuse_overwriting(out, RESULTS, overwrite)
        if any(file.resolve() == (out / name).resolve() for name in RESULTS):
            raise ValueError(f"The results would replace the input, {file}. Choose another --out.")
        data = read(
            file,
            sep=sep,
            items=split(items) or None,
            id=id,
            group=group,
            frequency=frequency,
            weights=weights,
            missing=split(missing),
            categories=split(categories) or None,
            reverse=split(reverse),
            key={item: code for item, _, code in (entry.partition("=") for entry in split(key))},
        )
        analyse(data, out)


@app.command()
def demo(out: Out = Path("results/demo"), overwrite: Overwrite = False) -> None:
    """Analyse a simulated depression scale like the PHQ-9."""
    with plain_messages():
        refuse_overwriting(out, RESULTS, overwrite)
        typer.echo("SIMULATED DATA: a scale like the PHQ-9, with no real person's answers.\n")
        analyse(Responses(simulated_depression_scale()), out)
