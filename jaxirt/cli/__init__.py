"""The command line."""

from jaxirt.cli.commands import app

__all__ = ["app"]
