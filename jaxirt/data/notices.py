"""Warnings about data and fits."""

import os
import warnings
from pathlib import Path

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


class FitWarning(UserWarning):
    """Something about the data or the fit that deserves a look."""


def notify(message: str) -> None:
    """Warn, pointing at the caller's line rather than at one of ours."""
    warnings.warn(message, FitWarning, 2, skip_file_prefixes=(_PACKAGE,))


def quietly() -> warnings.catch_warnings:
    """For inner fits, whose troubles the caller reports in its own way."""
    return warnings.catch_warnings(action="ignore", category=FitWarning)
