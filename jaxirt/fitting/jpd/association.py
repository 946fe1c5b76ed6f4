"""Weighted measures of monotone association, and the rule that makes a density an index."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd

from jaxirt import core
from jaxirt.data.codes import listing
from jaxirt.fitting.programs import compiled, padded

MIN_SOMERS_D, MAX_BEYOND = 0.3, 0.2


class Ranked(NamedTuple):
    """Dense ranks, centred mid-ranks, and twice the weight of the pairs that are not tied."""

    dense: np.ndarray
    middle: np.ndarray
    untied: float

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> "Ranked":
        dense = np.unique(values, return_inverse=True)[1]
        mass = np.bincount(dense, weights)
        middle = (mass.cumsum() - mass / 2 - mass.sum() / 2)[dense]
        return cls(dense, middle, mass @ (mass.sum() - mass))


def association(a: Ranked, b: Ranked, weights: np.ndarray) -> dict[str, float]:
    """Spearman's rho, Kendall's tau-b, and Somers' D of `b` among the pairs that differ in `a`."""
    if not (a.untied and b.untied):
        return dict.fromkeys(("spearman", "kendall", "somers_d"), np.nan)
    coarse, fine = sorted((a.dense, b.dense), key=np.max)
    excess = 2 * _concordance(coarse, fine, weights)
    ab, aa, bb = (float(weights @ (x.middle * y.middle)) for x, y in ((a, b), (a, a), (b, b)))
    return {
        "spearman": ab / np.sqrt(aa * bb),
        "kendall": excess / np.sqrt(a.untied * b.untied),
        "somers_d": excess / a.untied,
    }


def _concordance(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> float:
    """Concordant less discordant pairs. Each pair is counted at the first bit of `a` to differ."""
    total, size = 0.0, b.max() + 1
    if a.max() < 16:
        # So few levels afford the whole two-way table.
        table = np.bincount(a * size + b, weights, (a.max() + 1) * size).reshape(-1, size)
        lower = table[:-1].cumsum(0)
        under = lower.cumsum(1)
        return (
            2 * np.vdot(table[1:], under)
            - np.vdot(table[1:], lower)
            - table[1:].sum(1) @ under[:, -1]
        )
    for bit in range(int(a.max()).bit_length()):
        keys, cell = np.unique((a >> bit + 1) * size + b, return_inverse=True)
        low, high = (np.bincount(cell, weights * (a >> bit & 1 == side)) for side in (0, 1))
        group, under = keys // size, low.cumsum()
        mass = np.bincount(group, low)
        total += high @ (2 * under - low - (2 * mass.cumsum() - mass)[group])
    return float(total)


def codirectionality(
    names: pd.Index, rows: np.ndarray, weights: np.ndarray, scores: np.ndarray, corners: np.ndarray
) -> tuple[int, pd.DataFrame]:
    """The sign that makes the log density rise with the indicators, and how well it then does.

    `corners` are the log densities of the all-lowest and the all-highest pattern.
    """
    ranked, indicators = Ranked.of(scores, weights), [Ranked.of(x, weights) for x in rows.T]
    table = pd.DataFrame([association(x, ranked, weights) for x in indicators], names)
    sign = 1 if table["somers_d"].sum() > 0 else -1
    table = sign * table[["somers_d", "spearman", "kendall"]]
    gaps = sign * (scores[:, None] - corners) * [-1, 1]
    beyond = np.where(np.isnan(corners), np.nan, weights @ (gaps > 1e-9) / weights.sum())
    return sign, table.assign(
        rank_biserial=table["somers_d"].where(np.array([x.dense.max() == 1 for x in indicators])),
        passes=table["somers_d"] >= MIN_SOMERS_D,
        below_lowest=beyond[0],
        above_highest=beyond[1],
    )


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
    ranked, records = [Ranked.of(x, weights) for x in rows.T], []
    tables = {}
    for (item, a), (other, b) in itertools.combinations(zip(names, ranked, strict=True), 2):
        forward, n_binary = association(a, b, weights), sum(x.dense.max() == 1 for x in (a, b))
        backward = forward["somers_d"] * a.untied / b.untied
        glass = forward["somers_d"] if a.dense.max() == 1 else backward
        if n_binary == 2:
            tables[len(records)] = np.bincount(2 * a.dense + b.dense, weights, 4).reshape(2, 2)
        extras = {"somers_d_reverse": backward, "tetrachoric": np.nan}
        records.append(
            {"item": item, "other": other, **forward, **extras}
            | {"rank_biserial": glass if n_binary == 1 else np.nan}
        )
    if tables:
        values = _tetrachoric(padded(np.array(list(tables.values()))))
        for k, value in zip(tables, values, strict=False):
            records[k]["tetrachoric"] = value
    return pd.DataFrame(records)


@compiled
def _tetrachoric(tables: jax.Array) -> jax.Array:
    value, converged = jax.vmap(core.polychoric)(tables)
    return jax.numpy.where(converged, value, np.nan)
