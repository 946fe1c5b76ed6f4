"""Simulated example data."""

import numpy as np
import pandas as pd

# A slope and three thresholds for each item. They are invented, not estimates for the real PHQ-9.
_DEPRESSION = {
    "interest": (2.4, 0.1, 1.2, 1.9),
    "mood": (2.8, 0.2, 1.3, 2.0),
    "sleep": (1.5, -0.6, 0.6, 1.3),
    "energy": (1.9, -1.0, 0.4, 1.1),
    "appetite": (1.6, 0.0, 1.1, 1.9),
    "self_worth": (2.3, 0.3, 1.2, 1.8),
    "concentration": (1.8, 0.2, 1.3, 2.1),
    "movement": (1.4, 1.0, 2.0, 2.9),
    "self_harm": (1.7, 1.5, 2.3, 3.0),
}


def simulated_depression_scale(n: int = 810, *, seed: int = 0) -> pd.DataFrame:
    """Simulated answers, 0 to 3, to nine items like the PHQ-9's, with 1% missing. No real person's.

    >>> simulated_depression_scale(100).shape
    (100, 9)
    """
    random = np.random.default_rng(seed)
    slope, *thresholds = np.array(list(_DEPRESSION.values())).T
    felt = random.normal(size=(n, 1)) + random.logistic(size=(n, len(slope))) / slope
    answers = (felt[..., None] > np.transpose(thresholds)).sum(2)
    ids = pd.Index([f"sim{row + 1:04}" for row in range(n)], name="id")
    table = pd.DataFrame(answers, index=ids, columns=list(_DEPRESSION), dtype="Int8")
    return table.mask(random.random(table.shape) < 0.01)
