"""Whether the people who answered are like the rest, which skip logic rules out.

A fit is valid under such selection. A test that compares those people with the model's whole
population is not.
"""

import numpy as np

from jaxirt.fitting.checks.subject import Subject

# A part of the sample is selected if an item's mean there is off by so many standard deviations,
# and by so many standard errors.
SHIFT, CERTAINTY = 0.1, 5.0
# So many rows show a shift of that size.
ENOUGH = 20_000
CAUSE = "answered other items unlike the rest, as under skip logic or adaptive testing"


def selected(subject: Subject) -> tuple[np.ndarray, bool]:
    """Whether each item's respondents are selected, and whether the complete rows are."""
    coding, data = subject.coding, subject.data
    some, found = np.s_[:: 1 + len(data) // ENOUGH], np.zeros(len(coding.items) + 1, bool)
    options = coding.options(data)[:, some]
    if options.min() < 0:
        membership, counts = coding.membership(data), data.counts()[some]
        values = np.take_along_axis(subject.points, options.clip(min=0), axis=1)
        for g in range(len(coding.groups)):
            own = counts if membership is None else counts * (membership[some] == g)
            found |= _shifted(values, options >= 0, own)
    return found[:-1], bool(found[-1])


def _shifted(values: np.ndarray, present: np.ndarray, counts: np.ndarray) -> np.ndarray:
    parts, weights = np.vstack([present, present.all(0)]).astype(float), present * counts
    n, shared = weights.sum(1, keepdims=True).clip(min=1), (weights @ parts.T).clip(min=1)
    centred = values - (weights * values).sum(1, keepdims=True) / n
    weighted = weights * centred
    variance = (weighted * centred).sum(1, keepdims=True) / n
    # Bernstein's bound, whose second term allows for skewed answers from few people.
    chance = CERTAINTY * np.sqrt((variance * (1 / shared - 1 / n)).clip(min=0))
    chance += CERTAINTY**2 / 3 * values.max(1, keepdims=True) / shared
    return (np.abs(weighted @ parts.T / shared) > np.maximum(SHIFT * variance**0.5, chance)).any(0)
