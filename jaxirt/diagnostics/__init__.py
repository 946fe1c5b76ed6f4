"""Checks of a scale and comparisons of models."""
