"""Scores side by side, as in Tables 4 to 6 of Noorbaloochi et al. (2024)."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy
lazy from scipy.optimize import brentq

from jaxirt.data.codes import listing
from jaxirt.data.columns import aligned
from jaxirt.data.notices import notify
from jaxirt.fitting.jpd.association import Ranked, association
from jaxirt.fitting.jpd.reading import read_sample
from jaxirt.fitting.jpd.selection import refuse_missing_codes
from jaxirt.fitting.tables import Printable


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ScoreComparison(Printable):
    """`summary` has a row per score. The correlations have rows for the scores, then the items."""

    scores: pd.DataFrame
    summary: pd.DataFrame
    spearman: pd.DataFrame
    kendall: pd.DataFrame

    def __repr__(self) -> str:
        parts = {"Scores": self.summary, "Spearman correlations": self.spearman}
        return "\n\n".join(f"{title}\n{x.round(3).to_string()}" for title, x in parts.items())


def compare_scores(
    scores: Mapping[Any, Any] | pd.DataFrame, data: Any = None, *, bins: int = 10, **options: Any
) -> ScoreComparison:
    """Describe scores of the same people, and correlate them with each other and with the items.

    Entropy and divergence are those of the score stretched over 0 to 10. They describe its shape
    and not its worth: noise can beat a real score on both.

    Args:
        scores: By name, an array, a Series, a table of scores, or a fit with which to score `data`.
            Arrays go by position, and pandas objects by their labels.
        data: The items, with the people's weights if any; `options` are those of `Responses`.
        bins: The number of equal bins for Pearson's divergence from the uniform distribution.
    """
    if not isinstance(scores, Mapping | pd.DataFrame) or not len(scores.keys()) or bins < 2:
        raise ValueError("Give at least one score, as {name: score}, and at least two bins.")
    found = {name: _series(name, score, data) for name, score in scores.items()}
    if data is None:
        labelled = [x for x in found.values() if isinstance(x, pd.Series)]
        ids, items = pd.Series((labelled or list(found.values()))[0]).index, {}
        sizes = weights = np.ones(len(ids))
        labels = ids
    else:
        columns, (values, people) = read_sample(data, options, limit=np.inf)
        refuse_missing_codes(columns, values)
        ids, items = people.ids, {c.name: x for c, x in zip(columns, values.T, strict=True)}
        sizes, weights = people.counts(), people.row_weights(np.ones(len(ids), bool))
        labels = people.labels
    raw = _aligned(found, ids, labels)
    stretched = {name: _stretched(x, weights) for name, x in raw.items()}
    summary = [_describe(raw[name], stretched[name], weights, bins) for name in raw]
    names = pd.Index(list(raw), name="score", tupleize_cols=False)
    counts = [int(sizes @ (np.isfinite(x) & (weights > 0))) for x in raw.values()]

    pairs = _correlations([*stretched.values(), *items.values()], len(raw), weights)
    rows = pd.Index([*raw, *items], tupleize_cols=False)
    return ScoreComparison(
        pd.DataFrame(np.column_stack(list(raw.values())), ids, names),
        pd.DataFrame([{"n": n} | row for n, row in zip(counts, summary, strict=True)], names),
        *(
            pd.DataFrame([[pair[measure] for pair in row] for row in pairs], rows, names)
            for measure in ("spearman", "kendall")
        ),
    )


def _series(name: Hashable, score: Any, data: Any) -> pd.Series | np.ndarray:
    """One number for each person, with labels only if the score came with them."""
    if not isinstance(score, pd.Series | pd.DataFrame):
        score = score.score(data) if hasattr(score, "score") else getattr(score, "scores", score)
    if isinstance(score, pd.DataFrame) and score.shape[1] > 1:
        main = [x for x in ("theta", "index", "log_density") if x in score]
        if not main:
            raise ValueError(f"Score {name!r} has the columns {listing(score)}. Choose one.")
        if withheld := "log_density" in main and score[main[0]].isna().all():
            notify(f"Score {name!r} has no index, so its log density is compared.")
        score = score["log_density" if withheld else main[0]]
    try:
        values = pd.DataFrame(score).astype(float)
    except TypeError, ValueError:
        values = pd.DataFrame()
    if values.shape[1] != 1:
        raise ValueError(f"Score {name!r} must hold one number for each person.")
    labelled = isinstance(score, pd.Series | pd.DataFrame | Mapping)
    return values.iloc[:, 0] if labelled else values.to_numpy()[:, 0]


def _aligned(scores: Mapping, ids: pd.Index, rows: pd.Index | None) -> dict[Hashable, np.ndarray]:
    """Each score in the order of the data, whose rows have `ids` and their table's own labels."""
    found = {}
    for name, score in scores.items():
        if isinstance(given := score, pd.Series):
            score = aligned(given, ids, rows)
            if score.empty and ids.equals(pd.RangeIndex(len(given))):
                # The data have no labels, so this score lends its own to those that follow.
                score, ids = given, given.index
        if len(score) != len(ids):
            raise ValueError(f"Score {name!r} needs a value for each of {len(ids):,} rows or ids.")
        found[name] = np.where(np.isfinite(score), score, np.nan)
    return found


def _stretched(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From 0 to 10, and rounded, so that scores which are equal in theory are tied."""
    x = np.where(weights > 0, x, np.nan)
    low, high = np.fmin.reduce(x), np.fmax.reduce(x)
    return np.round(10 * (x - low) / (high - low or 1), 9)


def _correlations(columns: list[np.ndarray], n_scores: int, weights: np.ndarray) -> list[list]:
    """Each column's association with each of the first ones, among the people who have both."""
    ranked = [Ranked.of(x, weights) for x in columns]

    @functools.cache
    def pair(a: int, b: int) -> dict[str, float]:
        if (both := np.isfinite(columns[a] + columns[b])).all():
            return association(ranked[a], ranked[b], weights)
        own = weights * both
        return association(*(Ranked.weighted(ranked[j].dense, own) for j in (a, b)), weights=own)

    return [[pair(*sorted((a, b))) for b in range(n_scores)] for a in range(len(columns))]


def _describe(raw: np.ndarray, stretched: np.ndarray, weights: np.ndarray, bins: int) -> dict:
    if not (there := np.isfinite(stretched)).any():
        return {}
    raw, x, weights = raw[there], stretched[there], weights[there]
    share = weights / weights.sum()
    moments = [share @ (raw - share @ raw) ** k for k in (2, 3, 4)]
    quartiles = np.quantile(raw, [0, 0.25, 0.5, 0.75, 1], method="inverted_cdf", weights=weights)
    row = {"mean": share @ raw, "sd": np.sqrt(moments[0])}
    row |= dict(zip(("min", "q1", "median", "q3", "max"), quartiles, strict=True))
    if x.any():
        row |= {"skewness": moments[1] / moments[0] ** 1.5}
        row |= {"kurtosis": moments[2] / moments[0] ** 2 - 3} | _entropy(x, share)
    histogram = np.histogram(x, bins, (0, 10), weights=share)[0]
    return row | {"divergence": bins * histogram @ histogram - 1, "distinct": len(np.unique(x))}


def _entropy(x: np.ndarray, share: np.ndarray) -> dict:
    """Shannon's entropy, in nats, of the likelier of a fitted Weibull and a fitted Gamma."""
    # Neither has a density at zero, so the lowest score moves half way to the next.
    x = np.maximum(x, x[x > 0].min() / 2)
    logs, top = np.log(x / 10), np.log(10)
    mean, mean_log = share @ x, share @ logs + top

    def weibull_equation(k: float) -> float:
        powers = share * np.exp(k * logs)
        return powers @ logs / powers.sum() - 1 / k - share @ logs

    def shape(equation: Callable[[float], float]) -> float:
        root: Any = brentq(lambda t: equation(np.exp(t)), -10, 30)
        return np.exp(root)

    # SciPy's own fits take no weights, so the likelihood equations are solved here.
    k, a = (
        shape(weibull_equation),
        shape(lambda a: np.log(a / mean) - scipy.special.digamma(a) + mean_log),
    )
    log_scale = top + np.log(share @ np.exp(k * logs)) / k
    gamma = a + np.log(mean / a) + scipy.special.gammaln(a) + (1 - a) * scipy.special.digamma(a)
    # The entropy of a fitted Gamma is also minus its mean log-likelihood.
    if np.log(k) - k * log_scale + (k - 1) * mean_log - 1 < -gamma:
        return {"entropy": gamma, "entropy_from": "gamma"}
    weibull = np.euler_gamma * (1 - 1 / k) + log_scale - np.log(k) + 1
    return {"entropy": weibull, "entropy_from": "weibull"}
