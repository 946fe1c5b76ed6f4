"""Tables of parameters."""

import html
from itertools import pairwise

import numpy as np
import pandas as pd
import scipy

from jaxirt import core
from jaxirt.data.coding import Coding, Item
from jaxirt.fitting.factors import Factors
from jaxirt.fitting.programs import compiled


class Printable:
    """A result whose `repr` is a summary, which a notebook shows as it is."""

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def parameter_table(
    coding: Coding, factors: Factors, report: list[core.Quantity], errors: list[np.ndarray] | None
) -> pd.DataFrame:
    """A row for each reported value that exists. The report has a group axis."""
    sizes = [quantity.value.shape[2] for quantity in report]
    # The quantities lie side by side, so that the rows come out by group, item and quantity.
    values = np.concatenate([quantity.value for quantity in report], axis=2)
    exists = np.concatenate([quantity.exists for quantity in report], axis=2)
    shown, first = np.empty(values.shape[1:], object), 0
    for quantity, size in zip(report, sizes, strict=True):
        own = np.s_[first : first + size]
        if quantity.name == "slope":
            exists[..., own] &= factors.pattern[:, np.arange(size) % len(factors)]
        for row, item in zip(shown[:, own], coding.items, strict=True):
            labels = levels(quantity, item, coding, factors)[:size]
            row[: len(labels)] = labels
        first += size
    group, item, column = np.nonzero(exists)
    estimate = values[exists]
    se = np.nan if errors is None else np.concatenate(errors, axis=2)[exists]
    columns = {
        "group": pd.Index(coding.groups, tupleize_cols=False).take(group),
        "item": coding.index().take(item),
        "parameter": np.repeat([quantity.name for quantity in report], sizes)[column],
        "level": shown[item, column],
        "estimate": estimate,
        "se": np.where(np.isnan(estimate), np.nan, se),
    }
    return pd.DataFrame(columns)


def latent_table(
    coding: Coding, factors: Factors, model: core.Model, errors: np.ndarray | None
) -> pd.DataFrame:
    """`errors` are in the order of `ParameterMap.latent`."""
    names, rows = factors.names, []
    for g, group in enumerate(coding.groups):
        rows += [(group, name, "mean", "", model.mean[g, d]) for d, name in enumerate(names)]
        for e, d in zip(*np.tril_indices(len(names)), strict=True):
            label = ("variance", "") if d == e else ("covariance", names[e])
            rows.append((group, names[d], *label, model.covariance[g, d, e]))
    table = pd.DataFrame(rows, columns=["group", "factor", "parameter", "level", "estimate"])
    return table.assign(se=np.nan if errors is None else errors.ravel())


def with_tests(tidy: pd.DataFrame, confidence: float | None) -> pd.DataFrame:
    """Add Wald tests against zero, and intervals, which are kept in range by a change of scale."""
    if confidence is None:
        return tidy
    x, se, kind = (tidy[column].to_numpy() for column in ("estimate", "se", "parameter"))
    reach = normal_quantile(confidence) * se * np.array([[-1], [1]])
    ends = x + reach
    share, spread = np.isin(kind, ["guessing", "ceiling"]) & (se > 0), kind == "variance"
    ends[:, share] = scipy.special.expit(
        scipy.special.logit(x[share]) + reach[:, share] / (x * (1 - x))[share]
    )
    ends[:, spread] = x[spread] * np.exp(reach[:, spread] / x[spread])
    return tidy.assign(
        z=x / se, p=2 * scipy.special.ndtr(-np.abs(x / se)), lower=ends[0], upper=ends[1]
    )


def normal_quantile(confidence: float) -> float:
    if not 0 < confidence < 1:
        raise ValueError(f"A confidence level must lie between 0 and 1, not {confidence}.")
    return float(scipy.special.ndtri((1 + confidence) / 2))


def in_form(tidy: pd.DataFrame, form: str) -> pd.DataFrame:
    """Keep the difficulties or the intercepts of the items that have both."""
    if form not in ("difficulty", "intercept"):
        raise ValueError(f'form must be "difficulty" or "intercept", not {form!r}.')
    has_both = tidy["item"].isin(tidy["item"][tidy["parameter"] == "difficulty"])
    other = "intercept" if form == "difficulty" else "difficulty"
    return tidy[~has_both | (tidy["parameter"] != other)]


def wide_table(tidy: pd.DataFrame, factors: Factors, values: str = "estimate") -> pd.DataFrame:
    """A row per item, and per group if there are several.

    Where a parameter has several columns, a factor's is named after it, and the rest are numbered.
    """
    keys = ["group", "item"] if tidy["group"].nunique() > 1 else ["item"]
    parameter = tidy["parameter"]
    number = tidy.groupby([*keys, "parameter"], sort=False).cumcount() + 1
    by_factor = tidy["level"].isin(factors.names) & (len(factors) > 1)
    suffix = tidy["level"].where(by_factor, number.astype(str))
    several = (number.groupby(parameter).transform("max") > 1) | by_factor
    column = parameter.where(~several, parameter + "_" + suffix)
    order = np.lexsort((number.where(~by_factor, 0), pd.factorize(parameter)[0]))
    table = tidy.assign(column=column).pivot(index=keys, columns="column", values=values)
    rows = tidy[keys].drop_duplicates().set_index(keys).index
    return table.reindex(index=rows, columns=column.iloc[order].unique()).rename_axis(columns=None)


def as_text(table: pd.DataFrame) -> str:
    return table.to_string(float_format="{:.2f}".format, na_rep="", max_rows=60, index_names=False)


report_of = compiled(core.Model.report)


def levels(quantity: core.Quantity, item: Item, coding: Coding, factors: Factors) -> list[str]:
    """The label of each of the quantity's columns that the item has."""
    width = quantity.value.shape[-1]
    match quantity.axis:
        case "dims":
            return list(factors.names)
        case "steps":
            return [f"{low}|{high}" for low, high in pairwise(item.labels)]
        case "options" if quantity.name == "slope" and len(factors) > 1:
            return [f"{label}:{name}" for label in item.labels[1:] for name in factors.names]
        case "options":
            return [str(label) for label in item.labels[1:]]
        case "basis":
            size = width // coding.mask.shape[1]
            return [f"{label}:{b + 1}" for label in item.labels for b in range(size)]
    return [""] if width == 1 else [str(column + 1) for column in range(width)]
