"""Fitting a joint density."""

import numbers
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from jaxirt.data.codes import listing
from jaxirt.data.notices import notify
from jaxirt.data.screening import notify_unused
from jaxirt.fitting.jpd import engine, scoring, screening, selection
from jaxirt.fitting.jpd.directionality import codirectionality
from jaxirt.fitting.jpd.orders import plan
from jaxirt.fitting.jpd.reading import Sample, distinct, read_sample
from jaxirt.fitting.jpd.regressions import Calibration
from jaxirt.fitting.jpd.results import JPDFit
from jaxirt.fitting.precision import float64


@float64
def fit_jpd(
    data: Any,
    *,
    families: str | Mapping[Any, str] | Sequence[str] = "auto",
    link: str | Mapping[Any, str] | Sequence[str] | None = None,
    shift: float | Mapping[Any, float] = 0.0,
    penalty: float = 1 / 2.5**2,
    count_predictors: Literal["log1p", "raw"] = "log1p",
    orders: Literal["all"] | int | Sequence[Hashable] | Mapping | None = None,
    seed: int = 0,
    force_index: bool = False,
    **options: Any,
) -> JPDFit:
    """Estimate the joint density of 2 to 64 indicators and, if it rises with them, an index.

    Args:
        data: A DataFrame, an array or `Responses`. Only complete rows are fitted and scored.
        families: "gaussian", "gamma", "bernoulli", "ordinal", "poisson", "negbin", "pig", "zip",
            "zinb" or "auto", for all the columns or by column. "auto" goes by type, then by BIC.
        link: "log" (the default) or "identity", for Gamma columns.
        shift: Added to Gamma columns, which must then be positive.
        penalty: The precision of a normal prior on standardised slopes; 0 for plain ML.
        count_predictors: How counts enter the other columns' regressions.
        orders: "all" (up to 14 columns), a number of orders to sample with `seed`, one order as a
            list of columns, or a graph as `{column: [predictors]}`. By default all the orders of
            up to 12 columns, and 100 beyond that.
        force_index: Rescale the density to 0-10 even where it does not rise with the indicators.
        **options: As for `Responses`: items, id, frequency, weights, missing, categories, reverse.
    """
    if count_predictors not in ("log1p", "raw"):
        raise ValueError(f'count_predictors must be "log1p" or "raw", not {count_predictors!r}.')
    if not (isinstance(penalty, numbers.Real) and 0 <= float(penalty) < np.inf):
        raise ValueError(f"penalty must be a number of zero or more, not {penalty!r}.")
    penalty = float(penalty)
    columns, sample = read_sample(data, options)
    names = pd.Index([column.name for column in columns], name="item", tupleize_cols=False)
    planned = plan(orders, list(names), seed)
    weights = sample.weights()
    kept = weights > 0
    _refuse_unusable(names, sample, kept)
    values = np.where(kept[:, None], sample.values, np.nan)
    if not sample.people.items_named:
        screening.refuse_ids(columns, values[kept])
    tried = selection.candidates(
        columns, values, weights, families, link, shift, count_predictors == "log1p"
    )
    rows, which = distinct(values[kept])
    weights = np.bincount(which, weights[kept])
    screening.refuse_dependence([some[-1] for some in tried], rows)
    columns, comparison = selection.choose(tried, rows, weights, penalty)
    used = {column.name: column.used_codes() for column in columns if column.levels}
    declared = {column.name: column.codes for column in columns if column.codes}
    notify_unused(used, declared, sample.people.missing)
    rows += [column.shift for column in columns]
    calibration = Calibration(sample, rows, which, weights)
    estimates = engine.solve(calibration.problems(columns, planned, penalty))

    model = scoring.density(columns, estimates, planned.exact)
    # The all-lowest and the all-highest pattern are scored with the rest.
    scores = scoring.score(model, np.vstack([rows, rows.min(0), rows.max(0)]))
    densities = scores[0, :-2]
    sign, evidence = codirectionality(names, rows, weights, densities, scores[0, -2:])
    fit = JPDFit(
        columns=tuple(columns),
        plan=planned,
        estimates=tuple(estimates),
        penalty=penalty,
        anchors=(float(densities.min()), float(densities.max()))[::sign],
        force_index=bool(force_index),
        id=sample.people.roles.get("id"),
        loglik=float(weights @ densities),
        n_persons=round(weights.sum()),
        n_incomplete=int(sample.people.counts() @ ~sample.complete),
        tables={"directionality": evidence.reset_index(drop=True), "families": comparison},
        calibration=calibration._replace(scores=scores[:, :-2]),
    )
    _warn(fit, names)
    return fit


def _refuse_unusable(names: pd.Index, sample: Sample, kept: np.ndarray) -> None:
    if unordered := [x for x in names if x in sample.people.unordered - sample.people.key.keys()]:
        raise ValueError(f"Indicators must be ordered, and {listing(unordered)} are declared not.")
    if (idle := ~(np.fmax.reduce(sample.values) > np.fmin.reduce(sample.values))).any():
        raise ValueError(f"Column {listing(names[idle])} never varies, or is empty. Leave it out.")
    if kept.sum() < 2:
        gaps = pd.Series(np.isnan(sample.values).sum(0), names)
        worst = f" Column {gaps.idxmax()!r} is missing in {gaps.max():,}." if gaps.max() else ""
        raise ValueError(f"A density needs complete rows, and there are {kept.sum()}.{worst}")


def _warn(fit: JPDFit, names: pd.Index) -> None:
    for name, found in zip(names, fit.estimates, strict=True):
        if (by := np.unique(found.separated.nonzero()[1])).size:
            notify(
                f"Column {name!r} is separated by {listing(names[by])}: some "
                "slopes have no finite estimate. Keep the default penalty."
            )
        elif not found.converged.all():
            notify(f"Some regressions of {name!r} did not converge: see conditionals().")
    if not fit.codirectional:
        notify(fit.verdict)
