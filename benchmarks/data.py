"""Simulated answers, made with NumPy alone."""

import numpy as np


def graded(n_persons, n_items, n_options, seed):
    """Logistic graded items with slopes from 0.8 to 2.2 and a standard normal trait."""
    random = np.random.default_rng(seed)
    slope = random.uniform(0.8, 2.2, n_items)
    steps = np.linspace(-1.5, 1.5, n_options - 1) if n_options > 2 else np.zeros(1)
    thresholds = random.normal(0, 0.5, (n_items, 1)) + steps
    thresholds += random.uniform(-0.1, 0.1, thresholds.shape)
    answers = np.empty((n_persons, n_items), int)
    for rows in np.array_split(answers, -(-n_persons // 20_000)):
        felt = random.normal(size=(len(rows), 1)) + random.logistic(size=rows.shape) / slope
        rows[:] = (felt[..., None] > thresholds).sum(2)
    return answers
