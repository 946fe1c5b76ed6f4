"""Scored answers, and the sums and correlations that diagnostics without a model start from."""

import dataclasses
import functools
from typing import Any, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array

from jaxirt import core
from jaxirt.data.codes import listing
from jaxirt.data.coding import Coding
from jaxirt.data.notices import notify
from jaxirt.data.packing import pack
from jaxirt.data.responses import Responses, as_responses
from jaxirt.data.screening import calibration_coding
from jaxirt.fitting.checks.memory import require_room
from jaxirt.fitting.precision import float64
from jaxirt.fitting.programs import compiled

Kind = Literal["polychoric", "pearson", "spearman"]
Estimator = Literal["two-step", "joint"]

# The smallest eigenvalue that a repaired matrix has before it is rescaled.
FLOOR = 1e-3

_counts = compiled(core.option_counts)


@dataclasses.dataclass(frozen=True)
class Scale:
    """Scored answers: keyed items are right or wrong, and reversed ones are turned round."""

    data: Responses
    coding: Coding
    options: np.ndarray

    @classmethod
    def of(cls, data: Any) -> Self:
        data = as_responses(data)
        coding = calibration_coding(data, right_wrong=data.items)
        if len(coding.items) < 2:
            raise ValueError(
                f"At least two items are needed, but there is only {listing(coding.names)}."
            )
        require_room("A correlation matrix", 20 * len(coding.items) ** 2)
        return cls(data, coding, coding.options(data))

    @functools.cached_property
    @float64
    def patterns(self) -> core.Patterns:
        return pack(self.options, self.coding.n_options, self.data.row_weights()).patterns

    @functools.cached_property
    def shares(self) -> np.ndarray:
        """Each option's share of its item's answers."""
        counts = _counts(self.patterns, self.coding.mask.shape[1])
        return counts / counts.sum(1, keepdims=True)

    @property
    def sums(self) -> np.ndarray:
        """`core.value_sums` of the codes."""
        return self._pearson[0]

    def values(self, kind: Kind) -> np.ndarray:
        """What each option stands for: its code, its mean rank, or its normal variable's mean."""
        if kind == "pearson":
            return np.nan_to_num(self.coding.scores)
        below = self.shares.cumsum(1)
        if kind == "spearman":
            return below - self.shares / 2
        density = np.exp(-(scipy.special.ndtri(below.clip(0, 1)) ** 2) / 2) / np.sqrt(2 * np.pi)
        return -np.diff(density, prepend=0) / self.shares.clip(min=1e-300) * self.coding.mask

    def matrix(self, kind: Kind, estimator: Estimator = "two-step") -> np.ndarray:
        """NaN where a pair has no correlation."""
        if kind == "pearson":
            return self._pearson[1]
        if kind == "spearman":
            return _sums(self.patterns, self.values(kind))[1]
        if kind != "polychoric":
            raise ValueError(
                f'correlation must be "polychoric", "pearson" or "spearman", not {kind!r}.'
            )
        n_items, n_options = self.coding.mask.shape
        require_room("Polychoric correlations", 60 * (n_items * n_options) ** 2)
        values, converged = _polychoric(self.patterns, n_options, is_joint(estimator))
        if (odd := np.isfinite(values) & (~converged | (np.abs(values) == 1))).any():
            pairs = listing(self.coding.pairs()[odd], 5)
            notify(f"Empty cells push the correlation of {pairs} to its bound.")
        matrix, (i, j) = np.eye(n_items), np.triu_indices(n_items, 1)
        matrix[i, j] = matrix[j, i] = values
        return matrix

    def complete_matrix(self, kind: Kind, estimator: Estimator = "two-step") -> np.ndarray:
        matrix = self.matrix(kind, estimator)
        if (absent := np.isnan(matrix)).any():
            pairs = self.coding.pairs()[absent[np.triu_indices(len(matrix), 1)]]
            raise ValueError(
                f"The items {listing(pairs, 5)} have no correlation: among those who answered "
                "both, one never varies. Leave one of each pair out."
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

    @functools.cached_property
    def _pearson(self) -> tuple[np.ndarray, np.ndarray]:
        return _sums(self.patterns, self.values("pearson"))


def is_joint(estimator: Estimator) -> bool:
    if estimator not in ("two-step", "joint"):
        raise ValueError(f'estimator must be "two-step" or "joint", not {estimator!r}.')
    return estimator == "joint"


@compiled
def _sums(data: core.Patterns, values: Array) -> tuple[Array, Array]:
    sums = core.value_sums(data, values)
    return sums, core.pair_correlations(sums)


@compiled
def _polychoric(data: core.Patterns, n_options: int, joint: bool) -> core.Correlation:
    counts = core.pair_counts(data, n_options, jnp.zeros(data.weights.size, int), 1)[0]
    i, j = np.triu_indices(len(counts), 1)
    return jax.vmap(lambda table: core.polychoric(table, joint=joint))(counts[i, :, j])
