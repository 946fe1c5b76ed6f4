"""An item model as the plain values of a saved file, and back. See docs/saving.md."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxirt import core
from jaxirt.data.coding import Coding, Item
from jaxirt.fitting import families as named
from jaxirt.fitting.factors import Factors
from jaxirt.fitting.plans import Line, Plan, Product, Sampling
from jaxirt.fitting.precision import float64


@dataclasses.dataclass(frozen=True)
class Record:
    """What a loaded model knows of a calibration whose data it no longer has.

    `tallies` are the `fingerprint`s of the data and of their complete rows. `tables` hold the
    standard errors, and `blocks` the covariances behind the bands.
    """

    loglik: float
    weighted: bool
    tallies: list[dict]
    item_parameters: np.ndarray
    integration_error: float | None = None
    log_prior: float | None = None
    tables: dict[str, pd.DataFrame] = dataclasses.field(default_factory=dict)
    blocks: np.ndarray | None = None

    def entries(self) -> tuple[dict, dict[str, np.ndarray]]:
        meta = {
            "loglik": self.loglik,
            "weighted": self.weighted,
            "tallies": [list(tally.values()) for tally in self.tallies],
            "item_parameters": self.item_parameters.tolist(),
            "integration_error": self.integration_error,
            "log_prior": self.log_prior,
            "tables": {name: table.to_dict("list") for name, table in self.tables.items()},
        }
        return meta, {} if self.blocks is None else {"item_covariance": self.blocks}

    @classmethod
    def read(cls, meta: Mapping, arrays: Mapping, coding: Coding) -> "Record":
        return cls(
            loglik=meta["loglik"],
            weighted=meta["weighted"],
            tallies=[dict(zip(coding.names, tally, strict=True)) for tally in meta["tallies"]],
            item_parameters=np.array(meta["item_parameters"], float),
            integration_error=meta["integration_error"],
            log_prior=meta["log_prior"],
            tables={name: pd.DataFrame(table) for name, table in meta["tables"].items()},
            blocks=arrays.get("item_covariance"),
        )


def coding_entries(coding: Coding) -> dict:
    items = [
        {
            "name": item.name,
            "options": list(item.labels),
            "codes": [list(pair) for pair in item.option.items()],
            "scores": list(item.scores),
            "ordered": item.ordered,
            "missing": list(item.missing),
            "reversed": item.reversed,
        }
        for item in coding.items
    ]
    return {
        "items": items,
        "columns": coding.roles,
        "groups": list(coding.groups),
        "unseen": [list(triple) for triple in coding.unseen],
        "codes_assumed": coding.assumed,
    }


def read_coding(meta: Mapping) -> Coding:
    items = [
        Item(
            name=item["name"],
            labels=tuple(item["options"]),
            option=dict(item["codes"]),
            scores=tuple(item["scores"]),
            ordered=item["ordered"],
            missing=tuple(item["missing"]),
            reversed=item["reversed"],
        )
        for item in meta["items"]
    ]
    return Coding(
        items=tuple(items),
        roles=meta["columns"],
        groups=tuple(meta["groups"]),
        assumed=meta["codes_assumed"],
        unseen=tuple(map(tuple, meta["unseen"])),
    )


def plan_entries(plan: Plan | None) -> dict | None:
    """Scores on several factors depend on the rule, which the calibration chose."""
    if plan is None or isinstance(plan, Line):
        return None
    return {"kind": "sampled" if isinstance(plan, Sampling) else "product", "size": plan.size}


def read_plan(meta: Mapping | None, factors: Factors) -> Plan | None:
    if meta is None:
        return None
    if meta["kind"] == "sampled":
        return Sampling(len(factors), meta["size"])
    return Product(factors.pattern, len(factors), meta["size"])


def family_name(family: named.Family) -> str:
    return family if isinstance(family, str) else getattr(family, "__name__", "")


def folders(builder: named.Builder, within: str = "") -> dict[str, str]:
    """Where in a model each family's fields lie, and the name that the file has for that place."""
    several = len(builder.bases) > 1
    return {
        within + f"parts/{number}/" * several: f"{family_name(family)}/"
        for number, family in enumerate(builder.bases)
    }


def model_arrays(model: core.Model, places: Mapping[str, str]) -> dict[str, np.ndarray]:
    leaves = jax.tree.leaves_with_path(eqx.filter(model.items, eqx.is_array))
    arrays = {name: np.asarray(leaf) for path, leaf in leaves if (name := _name(path, places))}
    return arrays | {"mean": np.asarray(model.mean), "covariance": np.asarray(model.covariance)}


@float64
def read_model(
    arrays: Mapping[str, np.ndarray],
    places: Mapping[str, str],
    build: Callable[[core.Start], core.Items],
    coding: Coding,
    dims: int,
    choice: np.ndarray,
) -> core.Model:
    """Fill in the items that `build` would make. `choice` is that of a mixed test."""

    def checked(name: str, *shape: int) -> np.ndarray:
        if arrays[name].shape != (len(coding.groups), *shape):
            raise ValueError(f"the array {name} does not fit the items")
        return arrays[name]

    def fill(path: tuple, leaf: Any) -> Any:
        if not isinstance(leaf, jax.ShapeDtypeStruct):
            return leaf
        if name := _name(path, places):
            return checked(name, *leaf.shape)
        return np.repeat([coding.mask if leaf.dtype == bool else choice], len(coding.groups), 0)

    shapes = eqx.filter_eval_shape(lambda mask: build(blank_start(mask, dims)), coding.mask)
    moments: Any = checked("mean", dims), checked("covariance", dims, dims)
    return core.Model(jax.tree.map_with_path(fill, shapes), *moments)


def blank_start(mask: jax.Array, dims: int = 1) -> core.Start:
    """Harmless values, from which a family makes items of the right shape."""
    n_items, n_options = mask.shape
    ranks = jnp.tile(jnp.arange(n_options), (n_items, 1))
    shares, slope = mask / mask.sum(1, keepdims=True), jnp.ones((n_items, dims))
    return core.Start(slope, -1.0 * ranks[:, 1:], shares, ranks, mask, jnp.eye(dims))


def _name(path: tuple, places: Mapping[str, str]) -> str | None:
    """None for what follows from the items' options and families."""
    where = jax.tree_util.keystr(path, simple=True, separator="/")
    place = next((place for place in places if where.startswith(place)), None)
    if place is None or where.split("/")[-1] == "mask":
        return None
    return places[place] + where.removeprefix(place)
