"""Warnings about data and fits."""

import inspect
import warnings


class FitWarning(UserWarning):
    """Something about the data or the fit that deserves a look."""


def notify(message: str) -> None:
    """Warn, pointing at the caller's line rather than at one of ours."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("jaxirt."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FitWarning, stacklevel=level)


def quietly() -> warnings.catch_warnings:
    """For inner fits, whose troubles the caller reports in its own way."""
    return warnings.catch_warnings(action="ignore", category=FitWarning)
