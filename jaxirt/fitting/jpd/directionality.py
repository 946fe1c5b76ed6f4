"""The rule that makes a density an index, and how the indicators agree among themselves."""

import itertools
from collections.abc import Sequence

import jax
import numpy as np
import pandas as pd

from jaxirt import core
from jaxirt.data.codes import listing
from jaxirt.fitting.jpd.association import Ranked, association
from jaxirt.fitting.programs import compiled, padded

MIN_SOMERS_D, MAX_BEYOND = 0.3, 0.2


def codirectionality(
    names: pd.Index, rows: np.ndarray, weights: np.ndarray, scores: np.ndarray, corners: np.ndarray
) -> tuple[int, pd.DataFrame]:
    """The sign that makes the log density rise with the indicators, and how well it then does.

    `corners` are the log densities of the all-lowest and the all-highest pattern.
    """
    ranked, indicators = Ranked.of(scores, weights), [Ranked.of(x, weights) for x in rows.T]
    found = [association(x, ranked, weights) for x in indicators]
    table = {
        name: np.array([x[name] for x in found]) for name in ("somers_d", "spearman", "kendall")
    }
    sign = 1 if np.nansum(table["somers_d"]) > 0 else -1
    table = {name: sign * values for name, values in table.items()}
    gaps = sign * (scores - corners[:, None]) * [[-1], [1]]
    beyond = np.where(np.isnan(corners), np.nan, (gaps > 1e-9) @ weights / weights.sum())
    table |= {
        "rank_biserial": np.where([x.binary for x in indicators], table["somers_d"], np.nan),
        "passes": table["somers_d"] >= MIN_SOMERS_D,
        "below_lowest": beyond[0],
        "above_highest": beyond[1],
    }
    return sign, pd.DataFrame(table, names)


def objections(evidence: pd.DataFrame) -> list[str]:
    """Why the density is no index, if it is none."""
    reasons, weak = [], evidence["somers_d"][~evidence["passes"]].round(2).add(0.0)
    if len(weak):
        span = " to ".join(dict.fromkeys(f"{x:.2f}" for x in (weak.min(), weak.max())))
        reasons.append(f"its Somers' D on {listing(weak.index)} is {span}, under {MIN_SOMERS_D}")
    if len(against := weak.index[weak <= -MIN_SOMERS_D]):
        reasons.append(f"{listing(against)} may belong in reverse=")
    for side, end in (("below", "lowest"), ("above", "highest")):
        if (share := evidence[f"{side}_{end}"].iloc[0]) > MAX_BEYOND:
            reasons.append(f"{share:.0%} of people score {side} the all-{end} pattern")
        elif pd.isna(share):
            reasons.append(f"the all-{end} pattern has no density, as a mean is out of range")
    return reasons


def unidirectionality(names: Sequence, rows: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    """A row for each two indicators."""
    ranked, records, tables = [Ranked.of(x, weights) for x in rows.T], [], {}
    for (item, a), (other, b) in itertools.combinations(zip(names, ranked, strict=True), 2):
        forward = association(a, b, weights)
        backward = forward["somers_d"] * a.untied / b.untied
        if a.binary and b.binary:
            tables[len(records)] = np.bincount(2 * a.dense + b.dense, weights, 4).reshape(2, 2)
        # Glass's rank-biserial is Somers' D on the one of the two that is binary.
        glass = np.nan if a.binary == b.binary else forward["somers_d"] if a.binary else backward
        extras = {"somers_d_reverse": backward, "tetrachoric": np.nan, "rank_biserial": glass}
        records.append({"item": item, "other": other} | forward | extras)
    if tables:
        values = _tetrachoric(padded(np.array(list(tables.values()))))
        for k, value in zip(tables, values, strict=False):
            records[k]["tetrachoric"] = value
    return pd.DataFrame(records)


@compiled
def _tetrachoric(tables: jax.Array) -> jax.Array:
    value, converged = jax.vmap(core.polychoric)(tables)
    return jax.numpy.where(converged, value, np.nan)
