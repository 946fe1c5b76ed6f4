"""Adjusting p-values for the number of tests. Missing ones stay missing, and do not count."""

import numpy as np


def false_discovery(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjustment."""
    order = np.argsort(p)[: np.isfinite(p).sum()][::-1]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum.accumulate(p[order] * len(order) / np.arange(len(order), 0, -1))
    return adjusted
