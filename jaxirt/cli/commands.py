"""The commands, in the order of `--help`."""

import typer

from jaxirt.cli.analysis import analyze, demo
from jaxirt.cli.density import jpd
from jaxirt.cli.scoring import score

app = typer.Typer(
    help="Turn questionnaire and test answers into scores.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (analyze, demo, score, jpd):
    app.command()(command)
