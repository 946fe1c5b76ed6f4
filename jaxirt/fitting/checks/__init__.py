"""Checks of a fitted model against data. `Fit` offers them as methods."""
