"""Correlations between items. Each pair uses the people who answered both."""

import functools
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array
from scipy.special import ndtri

from jaxirt import core
from jaxirt.data.codes import listing
from jaxirt.data.coding import Coding
from jaxirt.data.notices import notify
from jaxirt.data.packing import pack
from jaxirt.data.responses import Responses, as_responses
from jaxirt.data.screening import calibration_coding
from jaxirt.fitting.checks.subject import require_room
from jaxirt.fitting.precision import float64
from jaxirt.fitting.programs import compiled, padded

Kind = Literal["polychoric", "pearson", "spearman"]
Estimator = Literal["two-step", "joint"]

# The smallest eigenvalue that a repaired matrix has before it is rescaled.
FLOOR = 1e-3
# Points that stand for a continuous variable, where there are many more people.
MESH = 512


class Scale(NamedTuple):
    """Scored answers: keyed items are right or wrong, and reversed ones are turned round."""

    data: Responses
    coding: Coding
    options: np.ndarray
    patterns: core.Patterns

    @classmethod
    @float64
    def of(cls, data: Any) -> "Scale":
        data = as_responses(data)
        coding = calibration_coding(data, right_wrong=data.items)
        if len(coding.items) < 2:
            raise ValueError(
                f"At least two items are needed, but there is only {listing(coding.names)}."
            )
        require_room("A correlation matrix", 20 * len(coding.items) ** 2)
        options = coding.options(data)
        return cls(
            data, coding, options, pack(options, coding.n_options, data.row_weights()).patterns
        )

    def counts(self) -> np.ndarray:
        """How many people chose each option."""
        return _counts(self.patterns, self.coding.mask.shape[1])

    def values(self, kind: Kind) -> np.ndarray:
        """What each option stands for: its code, its mean rank, or its normal variable's mean."""
        if kind == "pearson":
            return np.nan_to_num(self.coding.scores)
        shares = self.counts()
        shares = shares / shares.sum(1, keepdims=True)
        below = shares.cumsum(1)
        if kind == "spearman":
            return below - shares / 2
        density = np.exp(-(ndtri(below.clip(0, 1)) ** 2) / 2) / np.sqrt(2 * np.pi)
        return -np.diff(density, prepend=0) / shares.clip(min=1e-300) * self.coding.mask

    def sums(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`core.value_sums` of these option values, and their correlations."""
        return _sums(self.patterns, values)

    def matrix(self, kind: Kind, estimator: Estimator = "two-step") -> np.ndarray:
        """NaN where a pair has no correlation."""
        if kind not in ("polychoric", "pearson", "spearman"):
            raise ValueError(
                f'correlation must be "polychoric", "pearson" or "spearman", not {kind!r}.'
            )
        if kind != "polychoric":
            return self.sums(self.values(kind))[1]
        require_room("Polychoric correlations", 60 * self.coding.mask.size**2)
        values, converged = _polychoric(self.patterns, self.coding.mask.shape[1], _joint(estimator))
        pairs, matrix = self.coding.pairs(), np.eye(len(self.coding.items))
        if (odd := np.isfinite(values) & (~converged | (np.abs(values) == 1))).any():
            notify(f"Empty cells push the correlation of {listing(pairs[odd], 5)} to its bound.")
        i, j = np.triu_indices(len(matrix), 1)
        matrix[i, j] = matrix[j, i] = values
        return matrix

    def complete_matrix(self, kind: Kind, estimator: Estimator = "two-step") -> np.ndarray:
        matrix = self.matrix(kind, estimator)
        if (absent := np.isnan(matrix[np.triu_indices(len(matrix), 1)])).any():
            raise ValueError(
                f"The items {listing(self.coding.pairs()[absent], 5)} have no correlation: among "
                "those who answered both, one never varies. Leave one of each pair out."
            )
        return matrix

    def proper_matrix(self, kind: Kind) -> np.ndarray:
        """Positive definite: small eigenvalues are raised, and the diagonal is scaled back to 1."""
        matrix = self.complete_matrix(kind)
        values, vectors = np.linalg.eigh(matrix)
        if values[0] >= 1e-8:
            return matrix
        repaired = vectors * values.clip(min=FLOOR) @ vectors.T
        repaired /= np.sqrt(np.outer(np.diag(repaired), np.diag(repaired)))
        notify(
            f"The {kind} matrix is not positive definite. Its eigenvalues were raised to {FLOOR}, "
            f"which moved a correlation by at most {np.abs(repaired - matrix).max():.2g}."
        )
        return repaired


def correlations(
    data: Any, correlation: Kind = "polychoric", *, estimator: Estimator = "two-step"
) -> pd.DataFrame:
    """The items' correlation matrix. Spearman's ranks are taken over all who answered an item."""
    scale = Scale.of(data)
    return pd.DataFrame(
        scale.matrix(correlation, estimator), scale.coding.index(), scale.coding.index()
    )


def polychoric(data: Any, *, estimator: Estimator = "two-step") -> pd.DataFrame:
    """Polychoric correlations, which on binary items are tetrachoric. Empty cells stay empty.

    "two-step" takes the thresholds from each pair's margins; "joint" estimates them too.

    >>> table = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "n": [2, 1, 1, 2]})
    >>> round(float(polychoric(Responses(table, frequency="n")).loc["a", "b"]), 4)
    0.5
    """
    return correlations(data, "polychoric", estimator=estimator)


@float64
def polyserial(data: Any, continuous: Any, *, estimator: Estimator = "two-step") -> pd.DataFrame:
    """Correlations of the items, in rows, with continuous variables: a Series, table or array."""
    data = as_responses(data)
    coding, table = calibration_coding(data, right_wrong=data.items), pd.DataFrame(continuous)
    if isinstance(continuous, pd.Series | pd.DataFrame) and not table.index.equals(data.ids):
        table = table.loc[data.ids] if data.ids.isin(table.index).all() else table.iloc[:0]
    if len(table) != len(data):
        raise ValueError(f"The continuous variables need a row for each of the {len(data)} ids.")
    options, weights, columns = coding.options(data), data.row_weights(), {}
    n_options = coding.mask.shape[1]
    for name, column in table.items():
        x = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        if (np.isfinite(x) != column.notna()).any() or column.nunique() < 2:
            raise ValueError(f"Column {name!r} must hold finite numbers that are not all the same.")
        rows = _meshed if len(x) > 8 * MESH else _padded
        values, converged = _polyserial(
            *rows(options, x, weights, n_options), n_options, _joint(estimator)
        )
        columns[name] = np.where(converged, values, np.nan)
    return pd.DataFrame(columns, coding.index())


def _padded(options: np.ndarray, x: np.ndarray, weights: np.ndarray, _: int) -> tuple:
    """Items by rows of options and weights, and x. The last row has no weight, and is repeated."""
    rows = padded(np.arange(len(x) + 1))
    weights = np.broadcast_to(np.append(weights, 0)[rows], (len(options), len(rows)))
    return options[:, rows % len(x)], x[rows % len(x)], weights


def _meshed(options: np.ndarray, x: np.ndarray, weights: np.ndarray, n_options: int) -> tuple:
    """Like `_padded`, with each person shared between the two nearest points of a mesh over x.

    That keeps every mean, and moves a correlation by less than 1e-4.
    """
    centre, sd = np.nanmean(x), np.nanstd(x)
    weights, z = weights * np.isfinite(x), np.nan_to_num((x - centre) / sd)
    mesh = np.sinh(np.linspace(np.arcsinh(z.min()), np.arcsinh(z.max()), MESH))
    place = np.interp(z, mesh, np.arange(MESH))
    cell = place.astype(int).clip(max=MESH - 2)
    upper, size = weights * (place - cell), (n_options + 1) * MESH
    shares, lower = [], weights - upper
    for row in options:
        at = (row + np.intp(1)) * MESH + cell
        shares.append(
            (np.bincount(at, lower, size) + np.roll(np.bincount(at, upper, size), 1))[MESH:]
        )
    answers = np.arange(n_options, dtype=np.int8).repeat(MESH)
    return np.tile(answers, (len(options), 1)), np.tile(mesh, n_options), np.array(shares)


def _joint(estimator: Estimator) -> bool:
    if estimator not in ("two-step", "joint"):
        raise ValueError(f'estimator must be "two-step" or "joint", not {estimator!r}.')
    return estimator == "joint"


_counts = compiled(core.option_counts)


@compiled
def _sums(data: core.Patterns, values: Array) -> tuple[Array, Array]:
    sums = core.value_sums(data, values)
    return sums, core.pair_correlations(sums)


@compiled
def _polychoric(data: core.Patterns, n_options: int, joint: bool) -> core.Correlation:
    counts = core.pair_counts(data, n_options, jnp.zeros(data.weights.size, int), 1)[0]
    i, j = np.triu_indices(len(counts), 1)
    return jax.vmap(lambda table: core.polychoric(table, joint=joint))(counts[i, :, j])


@functools.partial(compiled, hot=True)
def _polyserial(
    options: Array, x: Array, weights: Array, n_options: int, joint: bool
) -> core.Correlation:
    return jax.lax.map(
        lambda row: core.polyserial(row[0], x, row[1], n_options, joint=joint), (options, weights)
    )
