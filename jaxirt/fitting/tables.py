"""Tables of parameters."""

from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.items import Quantity
from jaxirt.core.linear import contract
from jaxirt.data.coding import Coding, Item
from jaxirt.fitting.precision import compiled


def parameter_table(
    coding: Coding, report: list[Quantity], errors: list[np.ndarray] | None = None
) -> pd.DataFrame:
    """A row for each reported value that exists. The report has a group axis."""
    rows = []
    for j, item in enumerate(coding.items):
        for number, quantity in enumerate(report):
            levels = _levels(quantity, item, coding.mask.shape[1])
            for column in np.flatnonzero(quantity.exists[0, j]):
                se = np.nan if errors is None else errors[number][0, j, column]
                value = quantity.value[0, j, column]
                rows.append(("all", item.name, quantity.name, levels[column], value, se))
    return pd.DataFrame(rows, columns=["group", "item", "parameter", "level", "estimate", "se"])


def wide_table(tidy: pd.DataFrame, values: str = "estimate") -> pd.DataFrame:
    """A row per item. A parameter that an item has several of is numbered."""
    by_item = tidy.groupby(["item", "parameter"], sort=False)
    number = by_item.cumcount() + 1
    several = number.groupby(tidy["parameter"]).transform("max") > 1
    column = tidy["parameter"].where(~several, tidy["parameter"] + "_" + number.astype(str))
    order = np.lexsort((number, pd.factorize(tidy["parameter"])[0]))
    table = tidy.assign(column=column).pivot(index="item", columns="column", values=values)
    table = table.reindex(index=tidy["item"].unique(), columns=column.iloc[order].unique())
    return table.rename_axis(columns=None)


@compiled
def standard_errors(parameters: core.ParameterMap, u: Array, covariance: Array) -> list[Array]:
    """The delta method's standard error for each value of the report."""

    def values(u: Array) -> list[Array]:
        return jax.vmap(lambda group: [q.value for q in group.items.report()])(parameters(u))

    return [
        jnp.sqrt((contract("gjcp,pt->gjct", slopes, covariance) * slopes).sum(3))
        for slopes in jax.jacfwd(values)(u)
    ]


def _levels(quantity: Quantity, item: Item, n_options: int) -> list[str]:
    width = quantity.value.shape[2]
    match quantity.axis:
        case "dims":
            return [f"F{number + 1}" for number in range(width)]
        case "steps":
            return [f"{low}|{high}" for low, high in pairwise(item.labels)]
        case "options":
            return [str(label) for label in item.labels[1:]]
        case "basis":
            return [f"{label}:{b + 1}" for label in item.labels for b in range(width // n_options)]
    return [""] if width == 1 else [str(column + 1) for column in range(width)]
