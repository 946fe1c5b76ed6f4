"""How near a replication's estimates and scores come to the truth."""

import numpy as np

from jaxirt.data.responses import Responses
from jaxirt.fitting import families as named
from jaxirt.fitting.parametric import ParametricFit
from jaxirt.fitting.results import Fit
from jaxirt.fitting.studies.loop import standard_units
from jaxirt.fitting.studies.outcomes import Scored

# People are binned at the nearest of these true values, in standard units.
POINTS = np.linspace(-2.5, 2.5, 11)
SCORES = ("sum", "model")
# The coefficients that are relative to the first option that somebody chose.
RELATIVE: dict[named.Family, tuple] = {"gpcm": ("intercept",), "nominal": ("slope", "intercept")}


def rebased(truth: Fit, data: Responses, count: int, labels: list) -> np.ndarray:
    """By replication and label, the estimates that keep their name but not their meaning."""
    lost, families = {}, truth.families if isinstance(truth, ParametricFit) else []
    for item, family, answers in zip(truth.coding.items, families, data.answers, strict=False):
        if len(item.labels) > 2:
            first = np.array([*(code == item.labels[0] for code in data.codes[item.name]), False])
            for parameter in RELATIVE.get(named.base(family), ()):
                lost[item.name, parameter] = ~first[answers].reshape(count, -1).any(1)
    found = np.zeros((count, len(labels)), bool)
    for column, (_, name, parameter, _) in enumerate(labels):
        found[:, column] = lost.get((name, parameter), False)
    return found


def error_sums(truth: Fit, data: Responses, theta: np.ndarray, scored: Scored) -> np.ndarray:
    """Counts, errors and squared errors, by replication, score, factor and bin.

    A model of one factor is set against each true one, and any other number against none.
    Factors are matched by name if the names are the same, and otherwise in order.
    """
    true, estimated = standard_units(truth, theta), scored.z
    if set(scored.factors) == set(truth.factors.names):
        estimated = estimated[..., [scored.factors.index(x) for x in truth.factors.names]]
    if estimated.shape[2] not in (1, true.shape[2]):
        estimated = np.full(true.shape, np.nan)
    errors = np.stack([_from_sums(truth, data, true) - true, estimated - true], axis=1).mT
    bins = np.digitize(true.mT, (POINTS[1:] + POINTS[:-1]) / 2)[:, None]
    shape, known = (*errors.shape[:3], len(POINTS)), np.isfinite(errors)
    cell = (len(POINTS) * np.arange(np.prod(shape[:3])).reshape(*shape[:3], 1) + bins)[known]
    sums = [np.bincount(cell, errors[known] ** power, np.prod(shape)) for power in range(3)]
    return np.stack(sums, axis=-1).reshape(*shape, 3)


def _from_sums(truth: Fit, data: Responses, true: np.ndarray) -> np.ndarray:
    """Each factor's sum score, put on the trait by the straight line that predicts it best.

    A missing answer counts as the person's mean distance from the items' means.
    """
    total, answered = np.zeros((2, *true.shape))
    for item, answers, own in zip(
        truth.coding.items, data.answers, truth.factors.pattern, strict=True
    ):
        scores = [item.scores[item.labels.index(code)] for code in data.codes[item.name]]
        points = np.array([*scores, np.nan])[answers].reshape(*true.shape[:2], 1)
        given = np.isfinite(points)
        points = np.nan_to_num(points)
        usual = points.sum(1, keepdims=True) / given.sum(1, keepdims=True).clip(min=1)
        total += given * (points - usual) * own
        answered += given * own
    known = answered > 0

    def mean(x: np.ndarray) -> np.ndarray:
        return (x * known).sum(1, keepdims=True) / known.sum(1, keepdims=True).clip(min=1)

    score = total / answered.clip(min=1)
    score -= mean(score)
    slope = mean(score * true) / mean(score**2).clip(min=1e-300)
    return np.where(known, mean(true) + slope * score, np.nan)
