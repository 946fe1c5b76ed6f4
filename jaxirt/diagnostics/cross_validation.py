"""Comparing models by the marginal likelihood of people they were not fitted to."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxirt.data.codes import listing
from jaxirt.data.notices import notify, quietly
from jaxirt.data.responses import Responses, as_responses
from jaxirt.fitting.calibration import fit
from jaxirt.fitting.progress import progress
from jaxirt.fitting.results import Fit
from jaxirt.fitting.surprisal import fit_surprisal

Fitter = str | Callable[[Responses], Fit]
CURVES = ("surprisal", "cycle")


def cross_validate(
    data: Any,
    models: Mapping[str, Fitter] | Sequence[str] | None = None,
    *,
    folds: int = 4,
    seed: int = 0,
) -> pd.DataFrame:
    """Held-out marginal log-likelihood per person, in nats, a row per model.

    A model is "surprisal", "cycle", a name that `fit` takes, or a function from data to a fit.
    The default is the graded model (the nominal, for keyed items) against "surprisal".
    `difference` is from the best model and `se_difference` its standard error over people. Someone
    with an answer that nobody outside their fold gave cannot be predicted, so they are never held
    out; `n` counts the rest. Curves know no groups, so beside them the other models get none.
    """
    given = models.values() if isinstance(models, Mapping) else models or ()
    data = as_responses(data, model="nominal" if "nominal" in given else None)
    if models is None:
        keyed = dict.fromkeys(data.key, "nominal")
        models = {
            "nominal" if keyed else "graded": lambda part: fit(part, keyed),
            "surprisal": "surprisal",
        }
    named = models if isinstance(models, Mapping) else {model: model for model in models}
    if any(model in CURVES for model in named.values()):
        data = data.pooled()
    people = (data.counts() * (data.row_weights() > 0) * (data.answers >= 0).any(0)).astype(int)
    if not named or not 2 <= folds <= people.sum():
        raise ValueError(f"Give at least one model, and from 2 to {people.sum()} folds.")
    held_out = _folds(data, people, folds, seed)
    values = np.zeros((len(named), *held_out.shape))
    converged, events, groups = np.ones(len(named), bool), {}, set()
    with progress("Cross-validating", len(named) * folds) as bar, quietly():
        for number, (name, model) in enumerate(named.items()):
            for fold, counts in enumerate(held_out):
                result = _fitter(model)(data.counted(people - counts))
                events[name] = _events(result)
                groups.add(len(result.coding.groups))
                if counts.any():
                    values[number, fold, counts > 0] = result.log_likelihood(data.take(counts > 0))
                converged[number] &= result.converged
                bar.update()
            if events[name] != next(iter(events.values())):
                raise ValueError(
                    f"{listing(events)} do not all model the same answers (right and wrong against "
                    "every option, say), so their likelihoods cannot be compared. For keyed "
                    'items, use "nominal".'
                )
    if len(groups) > 1:
        raise ValueError("Only some of the models know people's groups. Pass data.pooled().")
    if not converged.all():
        notify(f"Not every fit of {listing(np.array(list(named))[~converged].tolist())} converged.")

    n, weights = held_out.sum(), np.ones(len(data)) if data.weights is None else data.weights
    weights = weights / (held_out * weights).sum()
    mean = (values * held_out * weights).sum((1, 2))
    gaps = values - values[mean.argmax()] - (mean - mean.max())[:, None, None]
    columns = {
        "loglik": mean,
        "difference": mean - mean.max(),
        "se_difference": np.sqrt(((gaps * weights) ** 2 * held_out).sum((1, 2)) * n / (n - 1)),
        "n": n,
        "converged": converged,
    }
    return pd.DataFrame(columns, pd.Index(named, name="model"))


def _fitter(model: Fitter) -> Callable[[Responses], Fit]:
    if callable(model):
        return model
    if model in CURVES:
        return functools.partial(fit_surprisal, method="cycle" if model == "cycle" else "marginal")
    return functools.partial(fit, model=model)


def _events(result: Fit) -> dict:
    """For each item, which answers the model tells apart."""
    return {
        item.name: {
            frozenset(code for code, option in item.option.items() if option == number)
            for number in range(len(item.labels))
        }
        for item in result.coding.items
    }


def _folds(data: Responses, people: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """How many of each row's people each fold holds out."""
    rows = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(data)), people))
    held_out = np.array(
        [np.bincount(rows[fold::folds], minlength=len(data)) for fold in range(folds)]
    )
    for counts in held_out:
        for answers in data.answers:
            left = np.bincount(answers + 1, people - counts)
            counts[(left[answers + 1] == 0) & (answers >= 0)] = 0
    return held_out
