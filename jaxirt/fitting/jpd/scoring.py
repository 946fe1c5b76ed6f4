"""From the estimates to the core's density, and scoring many rows with it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jaxirt.core import jpd as core
from jaxirt.fitting.jpd.columns import LEVELLED, Column
from jaxirt.fitting.jpd.engine import Estimates, in_parallel, n_cuts, widened
from jaxirt.fitting.jpd.families import core_family
from jaxirt.fitting.programs import compiled

# Log densities that are held at once while scoring.
TERMS = 2**22


def density(columns: Sequence[Column], estimates: Sequence[Estimates], exact: bool) -> core.Density:
    kinds = [(column.family, column.link) for column in columns]
    members = ([j for j, own in enumerate(kinds) if own == kind] for kind in sorted(set(kinds)))
    logged: Any = np.array([column.logged for column in columns])
    return core.Density(tuple(_conditionals(columns, estimates, x) for x in members), logged, exact)


def score(model: core.Density, rows: np.ndarray) -> np.ndarray:
    """The log density of each row, and its SD between orders."""
    pieces = in_parallel(_tasks(model, rows, spread=True), "Scoring")
    return np.hstack([np.zeros((2, 0)), *pieces])[:, : len(rows)]


def log_density(model: core.Density, rows: np.ndarray) -> np.ndarray:
    """The log density alone, which is much less work, on the caller's thread."""
    pieces = [task()[0] for task in _tasks(model, rows, spread=False)]
    return np.concatenate([np.zeros(0), *pieces])[: len(rows)]


def _conditionals(
    columns: Sequence[Column], estimates: Sequence[Estimates], members: list[int]
) -> core.Conditionals:
    """The `members` share a family, and are padded to one number of thresholds."""
    first, found = columns[members[0]], [estimates[j] for j in members]
    width = max(n_cuts(columns[j]) for j in members)
    n_boundaries = width or int(first.family in LEVELLED)
    levels = [np.array([columns[j].levels]) for j in members]
    fields: list[Any] = [
        np.array(members),
        np.array([x.intercept for x in found]),
        np.array([x.slopes for x in found]),
        np.array([widened(x.extra, width or x.extra.shape[1]) for x in found]),
        np.vstack([widened((x[:, 1:] + x[:, :-1]) / 2, n_boundaries, np.inf) for x in levels]),
    ]
    return core.Conditionals(core_family(first), *fields)


def _tasks(model: core.Density, rows: np.ndarray, *, spread: bool) -> list[Callable]:
    """Chunks of one size, the last filled up with repeats."""
    n_terms = sum(group.intercept.size for group in model.groups)
    size = int(np.clip(TERMS >> n_terms.bit_length(), 32, 512))

    def piece(start: int) -> np.ndarray:
        chunk = rows[np.arange(start, start + size).clip(max=len(rows) - 1)]
        return np.array(_log_density(model, chunk, spread))

    return [functools.partial(piece, start) for start in range(0, len(rows), size)]


@functools.partial(compiled, hot=True)
def _log_density(model: core.Density, rows: jax.Array, spread: bool) -> tuple:
    found = core.log_density(model, rows)
    return found if spread else found[:1]
