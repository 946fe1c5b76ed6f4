"""Fitting models to labelled data, and what a fit can tell."""
