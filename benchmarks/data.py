"""Simulated answers, made with NumPy alone."""

import numpy as np


def graded(n_persons, n_items, n_options, seed, *, n_factors=1, guessing=0.0, shift=0.0):
    """Logistic graded items with slopes from 0.8 to 2.2 and standard normal traits.

    Factors correlate 0.4 and take the items in blocks. Every second person's trait has a `shift`.
    """
    random = np.random.default_rng(seed)
    slope = random.uniform(0.8, 2.2, n_items)
    steps = np.linspace(-1.5, 1.5, n_options - 1) if n_options > 2 else np.zeros(1)
    thresholds = random.normal(0, 0.5, (n_items, 1)) + steps
    thresholds += random.uniform(-0.1, 0.1, thresholds.shape)
    theta = random.multivariate_normal(
        np.zeros(n_factors), 0.4 + 0.6 * np.eye(n_factors), n_persons
    )
    theta[1::2] += shift
    answers = np.empty((n_persons, n_items), int)
    for rows in np.array_split(np.arange(n_persons), -(-n_persons // 20_000)):
        felt = theta[rows].repeat(n_items // n_factors, axis=1)
        felt += random.logistic(size=felt.shape) / slope
        answers[rows] = (felt[..., None] > thresholds).sum(2) | (
            random.random(felt.shape) < guessing
        )
    return answers
