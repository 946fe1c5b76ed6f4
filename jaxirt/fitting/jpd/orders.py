"""Which regressions a density needs."""

import graphlib
import numbers
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from jaxirt.data.codes import listing, many, require

# All orders are the default up to the first number of columns, and refused past the second.
USUAL_EXACT, MAX_EXACT = 12, 14
USUAL_ORDERS, MAX_ORDERS = 100, 5000


class Plan(NamedTuple):
    """`masks[j, t]` marks the predictors of column j in term t of a `core.jpd.Density`.

    `orders` lists the columns of each order from first to last. With none, all orders count.
    """

    masks: np.ndarray
    orders: np.ndarray

    @property
    def exact(self) -> bool:
        return not len(self.orders)

    def describe(self) -> str:
        if len(self.orders) == 1:
            return "one order"
        return "all orders" if self.exact else f"{len(self.orders):,} sampled orders"


def plan(orders: Any, names: Sequence, seed: int) -> Plan:
    p = len(names)
    if orders is None:
        orders = "all" if p <= USUAL_EXACT else USUAL_ORDERS
    if isinstance(orders, str) and orders == "all":
        if p > MAX_EXACT:
            raise ValueError(
                f"All orders of {p} columns need {p << p - 1:,} regressions, and the limit is "
                f"{MAX_EXACT} columns. Sample some, as with orders={USUAL_ORDERS}."
            )
        bits = (np.arange(1 << p - 1)[:, None] >> np.arange(p - 1) & 1).astype(bool)
        return Plan(
            np.stack([np.insert(bits, j, False, 1) for j in range(p)]), np.zeros((0, p), int)
        )
    if isinstance(orders, Mapping):
        return _graph(orders, names)
    if isinstance(orders, numbers.Integral) and 1 <= int(orders) <= MAX_ORDERS:
        chosen = np.random.default_rng(seed).random((int(orders), p)).argsort(1)
    elif np.iterable(orders) and len(orders := list(orders)) == p and set(orders) == set(names):
        chosen = np.array([[list(names).index(name) for name in orders]])
    else:
        raise ValueError(
            f'orders must be "all", a number from 1 to {MAX_ORDERS:,}, {{column: [predictors]}} or '
            f"a list that holds each of {listing(names)} once."
        )
    place = chosen.argsort(1)
    return Plan(place[None] < place.T[:, :, None], chosen)


def _graph(parents: Mapping, names: Sequence) -> Plan:
    parents = {name: [] if x is None else many(x) for name, x in parents.items()}
    require("orders names no column", chain(parents, *parents.values()), names)
    parents = {name: parents.get(name, []) for name in names}
    try:
        order = [list(names).index(x) for x in graphlib.TopologicalSorter(parents).static_order()]
    except graphlib.CycleError as error:
        raise ValueError(
            f"The graph has a cycle, {listing(error.args[1])}, so its product is no density."
        ) from None
    masks = np.array([[[other in parents[name] for other in names]] for name in names])
    return Plan(masks, np.array([order]))
