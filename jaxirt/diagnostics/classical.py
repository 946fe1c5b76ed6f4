"""Classical item statistics and internal consistency."""

from typing import Any

import numpy as np
import pandas as pd

from jaxirt.data.responses import as_responses
from jaxirt.diagnostics.dimensionality import one_factor
from jaxirt.diagnostics.scale import Scale
from jaxirt.fitting.orientation import notice_reversed


def item_statistics(data: Any) -> pd.DataFrame:
    """A row per item: `n`, the share `missing`, `mean`, `sd`, `item_rest` and `alpha_if_deleted`.

    The last two come from the items' covariances, each over the people who answered both.
    """
    scale = Scale.of(data)
    n, mean, covariance = _moments(scale)
    variance, k = np.diag(covariance), len(covariance) - 1
    shared = covariance.sum(1) - variance
    rest = covariance.sum() - 2 * shared - variance
    columns = {
        "n": n,
        "missing": (1 - n / np.asarray(scale.patterns.size).sum()).clip(min=0),
        "mean": mean,
        "sd": np.sqrt(variance),
        "item_rest": shared / np.sqrt(variance * rest),
        "alpha_if_deleted": _alpha(k, variance.sum() - variance, rest) if k > 1 else np.nan,
    }
    return pd.DataFrame(columns, scale.coding.index())


def option_counts(data: Any) -> pd.DataFrame:
    """How many people gave each answer, distractors included: `count` and `share` of the item's."""
    data = as_responses(data)
    weights, tables = data.row_weights(), {}
    for name, answers in zip(data.items, data.answers, strict=True):
        counts = np.bincount(answers + 1, weights, len(data.codes[name]) + 1)[1:]
        found = dict(zip(data.codes[name], counts, strict=True))
        total = counts.sum() or np.nan
        for code in data.categories.get(name, found):
            count = found.get(code, 0.0)
            tables[name, code] = count, count / total
    rows = pd.MultiIndex.from_tuples(list(tables), names=["item", "option"])
    return pd.DataFrame(list(tables.values()), rows, ["count", "share"])


def internal_consistency(data: Any) -> pd.DataFrame:
    """Cronbach's `alpha` and McDonald's `omega`, for Pearson and for polychoric correlations.

    The Pearson row describes the sum score. The polychoric row is ordinal alpha and omega, which
    describe a sum of the normal variables behind the answers. Omega needs three items.
    """
    scale = Scale.of(data)
    sd = np.sqrt(np.diag(covariance := _moments(scale)[2]))
    pearson = scale.proper_matrix("pearson")
    sizes, axes = np.linalg.eigh(pearson)
    first = sizes[-1] ** 0.5 * axes[:, -1] * np.sign(axes[:, -1].sum())
    notice_reversed(scale.coding.index()[first < -0.1].tolist(), "loading")
    ordinal = scale.proper_matrix("polychoric")
    kinds = {
        "pearson": (covariance, pearson, sd),
        "polychoric": (ordinal, ordinal, sd**0),
    }
    rows = {}
    for kind, (matrix, correlation, unit) in kinds.items():
        loadings = one_factor(correlation, scale.coding.names) if len(sd) > 2 else sd * np.nan
        common = (loadings @ unit) ** 2
        omega = common / (common + (1 - loadings**2) @ unit**2)
        rows[kind] = _alpha(len(sd), np.trace(matrix), matrix.sum()), omega
    table = pd.DataFrame.from_dict(rows, "index", columns=["alpha", "omega"])
    return table.rename_axis("correlation")


def _moments(scale: Scale) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each item's count and mean, and the covariances."""
    n, first, _, product = scale.sums
    pairs = np.where(n > 1, n, np.nan)
    return np.diag(n), np.diag(first / pairs), (product - first * first.T / pairs) / (pairs - 1)


def _alpha(n_items: int, summed_variances: Any, variance_of_sum: Any) -> Any:
    return n_items / (n_items - 1) * (1 - summed_variances / variance_of_sum)
