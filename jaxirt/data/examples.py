"""Example data: simulated from invented parameters, except for `lsat7`."""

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
    table = pd.DataFrame(answers, index=_ids(n), columns=list(_DEPRESSION), dtype="Int8")
    return table.mask(random.random(table.shape) < 0.01)


def simulated_distress_scale(n: int = 810, *, seed: int = 0) -> pd.DataFrame:
    """Simulated answers, 1 to 5, to eight items, by the people of `simulated_depression_scale`.

    One person in six answers at the ends of the scale more readily, so the graded model is false.

    >>> simulated_distress_scale(100).shape
    (100, 8)
    """
    trait = np.random.default_rng(seed).normal(size=(n, 1))
    random = np.random.default_rng([seed, 1])
    felt = trait + random.logistic(size=(n, 8)) / np.linspace(3.2, 1.8, 8) + np.linspace(0, 0.5, 8)
    spread = np.where(random.random((n, 1, 1)) < 1 / 6, 0.25, 1)
    answers = 1 + (felt[..., None] > 0.8 + spread * [-1.1, -0.4, 0.4, 1.2]).sum(2)
    names = ["worthless", "hopeless", "helpless", "unhappy", "lonely", "empty", "tearful", "sad"]
    return pd.DataFrame(answers, _ids(n), names)


def simulated_pain_scale(n: int = 8889, *, seed: int = 0) -> pd.DataFrame:
    """Simulated ratings, 0 to 10, of how far pain interferes with seven parts of life.

    Most people are in the upper half of the scale, as in a cohort with chronic pain.

    >>> simulated_pain_scale(100).shape
    (100, 7)
    """
    random = np.random.default_rng(seed)
    names = ["mood", "work", "activity", "walking", "relationships", "enjoyment", "sleep"]
    felt = 2 * random.normal(size=(n, 1)) + random.normal(size=(n, 7)) * np.linspace(1.2, 1.9, 7)
    ratings = (felt + np.array([6, 7.2, 7, 6.6, 5, 6.8, 6.4])).round().clip(0, 10)
    return pd.DataFrame(ratings.astype(int), _ids(n), names)


def simulated_service_use(n: int = 912, *, seed: int = 0) -> pd.DataFrame:
    """Three simulated counts of mental health care and three diagnoses, most of them zero.

    >>> simulated_service_use(100).shape
    (100, 6)
    """
    random = np.random.default_rng(seed)
    need = random.normal(size=(n, 1))
    counts = random.poisson(np.exp(need * [1.1, 1.4, 1.4] + [0.6, -2.4, -3.0]))
    diagnoses = 1.8 * need + random.logistic(size=(n, 3)) > [4.0, 2.8, 2.4]
    names = ["visits", "emergencies", "admissions", "self_harm", "substance", "alcohol"]
    return pd.DataFrame(np.hstack([counts, diagnoses]), _ids(n), names)


def lsat7() -> pd.DataFrame:
    """Real answers of 1,000 people to five items of the LSAT, as patterns with their count `n`.

    Section 7, from Bock and Lieberman (1970), Psychometrika 35, 179-197.

    >>> int(lsat7()["n"].sum())
    1000
    """
    counts = "12 19 1 7 3 19 3 17 10 5 3 7 7 23 8 28 7 39 11 34 14 51 15 90 6 25 7 35 18 136 32 308"
    patterns = np.indices([2] * 5).reshape(5, -1).T
    table = pd.DataFrame(patterns, columns=[f"item{j}" for j in range(1, 6)])
    return table.assign(n=list(map(int, counts.split())))


def _ids(n: int) -> pd.Index:
    return pd.Index([f"sim{row + 1:04}" for row in range(n)], name="id")
