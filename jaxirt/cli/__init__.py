"""The command line."""

from jaxirt.cli.commands import app
from jaxirt.cli.jpd import jpd

app.command()(jpd)

__all__ = ["app"]
