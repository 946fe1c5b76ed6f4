"""The curves and scopes of any one-factor model, parametric or spline."""

import abc
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxirt import core
from jaxirt.data.coding import Coding
from jaxirt.fitting.axes import Axis
from jaxirt.fitting.programs import compiled, padded
from jaxirt.fitting.units import Base, nats_per_item_unit, nats_per_unit

Interval = tuple[float, float] | None
Per = Literal["index", "trait"]

_surprisals = compiled(core.surprisals)
_entropy = compiled(core.entropy)
_arc_lengths = compiled(lambda *args: (core.arc_length(*args), core.item_arc_lengths(*args)))


class Components(NamedTuple):
    """Principal components: each one's share of the variance, its loadings and the curve's path."""

    variance: pd.Series
    loadings: pd.DataFrame
    path: pd.DataFrame


class Curves(abc.ABC):
    """Methods along the score index, 0 to 100; `index=None` stands for 0, 1, ..., 100.

    `base` sets the unit: 2 for bits, "e" for nats, or "M" for M-bits, where M is an item's number
    of options. An `interval` is a pair of population percentiles.
    """

    coding: Coding

    @abc.abstractmethod
    def one_factor(self) -> tuple[core.Items, Axis]:
        """The items and their axis, or an error if the model has no single curve."""

    def surprisal(self, index: ArrayLike | None = None, *, base: Base = "M") -> pd.DataFrame:
        """Minus the log-probability, with a column for each item and option."""
        rows, value, _ = self._curves(index)
        return self._by_option(rows, value / self._units(base)[:, None, None])

    def probability(self, index: ArrayLike | None = None) -> pd.DataFrame:
        """The probability of each item's options."""
        rows, value, _ = self._curves(index)
        return self._by_option(rows, np.exp(-value))

    def sensitivity(
        self, index: ArrayLike | None = None, *, base: Base = "M", per: Per = "index"
    ) -> pd.DataFrame:
        """The slope of each option's surprisal, per unit of the index or of the trait."""
        rows, _, slope = self._curves(index, per)
        return self._by_option(rows, slope / self._units(base)[:, None, None])

    def power(
        self, index: ArrayLike | None = None, *, base: Base = "M", per: Per = "index"
    ) -> pd.DataFrame:
        """Each item's root sum of squared sensitivities: the speed at which its scope grows."""
        rows, _, slope = self._curves(index, per)
        return self._by_item(rows, np.linalg.norm(slope, axis=1) / self._units(base)[:, None])

    def entropy(self, index: ArrayLike | None = None, *, base: Base = "M") -> pd.DataFrame:
        """Each item's expected surprisal."""
        (items, axis), rows = self.one_factor(), index_rows(index)
        values = _entropy(items, padded(axis.trait(rows.to_numpy())))
        return self._by_item(rows, values / self._units(base)[:, None])

    def expected_score(self, index: ArrayLike | None = None) -> pd.DataFrame:
        """Each item's expected score. Their sum is the expected sum score."""
        rows, value, _ = self._curves(index)
        scores = self.coding.scores[..., None]
        p = np.exp(-value) * np.isfinite(scores)
        return self._by_item(rows, np.nansum(p * scores, axis=1) / p.sum(1))

    def scope(self, *, interval: Interval = None, base: Base = 2) -> float:
        """The length of the scale's surprisal curve between two percentiles.

        The default interval is `scope_interval`.
        """
        return float(self._arcs(interval)[1][-1] / nats_per_unit(base, self.coding.n_options))

    def item_scopes(self, *, interval: Interval = None, base: Base = 2) -> pd.Series:
        """The length of each item's surprisal curve between two percentiles."""
        lengths = self._arcs(interval)[2][:, -1] / self._units(base)
        return pd.Series(lengths, self.coding.index(), name="scope")

    def cumulative_scope(
        self, index: ArrayLike | None = None, *, interval: Interval = None, base: Base = 2
    ) -> pd.Series:
        """The scale's arc length from the start of the interval; it is constant outside it."""
        rows, (mesh, lengths, _) = index_rows(index), self._arcs(interval)
        lengths = np.interp(self.one_factor()[1].trait(rows.to_numpy()), mesh, lengths)
        return pd.Series(lengths / nats_per_unit(base, self.coding.n_options), rows, name="scope")

    def cumulative_item_scopes(
        self, index: ArrayLike | None = None, *, interval: Interval = None, base: Base = 2
    ) -> pd.DataFrame:
        """The same for each item."""
        rows, (mesh, _, by_item) = index_rows(index), self._arcs(interval)
        trait = self.one_factor()[1].trait(rows.to_numpy())
        lengths = np.array([np.interp(trait, mesh, item) for item in by_item])
        return self._by_item(rows, lengths / self._units(base)[:, None])

    @property
    def scope_interval(self) -> tuple[float, float]:
        """Percentiles 0.5 to 99.5 of a normal trait, or the whole of the cycle's index."""
        return self.one_factor()[1].default_interval

    def markers(
        self, percentiles: ArrayLike = (5, 25, 50, 75, 95), *, base: Base = 2
    ) -> pd.DataFrame:
        """The index, arc length and expected sum score at percentiles of the population."""
        rows, axis = index_rows(percentiles).rename("percentile"), self.one_factor()[1]
        index = axis.index(axis.quantile(rows.to_numpy()))
        columns = {
            "index": index,
            "arc_length": self.cumulative_scope(index, base=base).to_numpy(),
            "expected_score": self.expected_score(index).to_numpy().sum(1),
        }
        return pd.DataFrame(columns, rows)

    def principal_components(
        self, n_components: int = 3, *, interval: Interval = None, base: Base = 2
    ) -> Components:
        """The directions in which the scale's surprisal curve varies most over the population.

        Each component points so that its path ends higher than it starts.
        """
        axis = self.one_factor()[1]
        nats_per_unit(base, self.coding.n_options)
        low, high = self._percentiles(interval)
        index = axis.index(axis.quantile(np.linspace(low, high, 128)))
        curve = self.surprisal(index, base=base).loc[:, self._possible()[self.coding.mask]]
        if not 1 <= n_components <= min(curve.shape):
            raise ValueError(f"n_components must be between 1 and {min(curve.shape)}.")
        left, spread, right = np.linalg.svd(curve - curve.mean(), full_matrices=False)
        sign = np.where(left[-1] < left[0], -1, 1)
        names, kept = [f"PC{number + 1}" for number in range(n_components)], np.s_[:n_components]
        return Components(
            pd.Series((spread**2 / (spread**2).sum())[kept], names, name="variance"),
            pd.DataFrame((right.T * sign)[:, kept], curve.columns, names),
            pd.DataFrame((left * spread * sign)[:, kept], curve.index, names),
        )

    def _curves(
        self, index: ArrayLike | None, per: Per = "trait"
    ) -> tuple[pd.Index, np.ndarray, np.ndarray]:
        """The rows, and surprisal and its slope in nats, with padding after the last row."""
        if per not in ("index", "trait"):
            raise ValueError(f'per must be "index" or "trait", not {per!r}.')
        (items, axis), rows = self.one_factor(), index_rows(index)
        trait = padded(axis.trait(rows.to_numpy()))
        (value, slope), possible = _surprisals(items, trait, 1), self._possible()[..., None]
        value, slope = np.where(possible, value, np.inf), np.where(possible, slope, 0)
        return rows, value, slope * axis.stretch(trait) if per == "index" else slope

    def _percentiles(self, interval: Interval) -> np.ndarray:
        ends = np.asarray(self.scope_interval if interval is None else interval, float)
        if ends.shape != (2,) or not 0 <= ends[0] < ends[1] <= 100:
            raise ValueError(f"interval must be two rising percentiles, 0 to 100, not {interval}.")
        if not np.isfinite(self.one_factor()[1].quantile(ends)).all():
            raise ValueError(
                "Percentiles 0 and 100 of a normal trait are infinitely far out, and so is the "
                "scope. Use an interval inside them, such as (0.5, 99.5)."
            )
        return ends

    def _arcs(self, interval: Interval) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        items, axis = self.one_factor()
        low, high = axis.quantile(self._percentiles(interval))
        mesh = np.linspace(low, high, 1025)
        return mesh, *_arc_lengths(items, mesh, self._possible())

    def _possible(self) -> np.ndarray:
        """By item and option: false where the group never chose it, and it has no probability."""
        possible = self.coding.mask.copy()
        for group, item, option in self.coding.unseen:
            if group == 0:
                possible[item, option] = False
        # An item that the group never answered rests on its first option.
        possible[:, 0] |= ~possible.any(1)
        return possible

    def _units(self, base: Base) -> np.ndarray:
        return nats_per_item_unit(base, self.coding.n_options)

    def _by_item(self, rows: pd.Index, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values[:, : len(rows)].T, rows, self.coding.index())

    def _by_option(self, rows: pd.Index, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values[self.coding.mask, : len(rows)].T, rows, self.coding.columns())


def finite_points(values: ArrayLike, name: str) -> np.ndarray:
    points = np.asarray(values, float).ravel()
    if not points.size or not np.isfinite(points).all():
        raise ValueError(f"{name} must be one or more finite numbers.")
    return points


def index_rows(index: ArrayLike | None) -> pd.Index:
    points = finite_points(np.arange(101) if index is None else index, "index")
    if points.min() < 0 or points.max() > 100:
        raise ValueError(
            f"The index runs from 0 to 100, not from {points.min()} to {points.max()}."
        )
    return pd.Index(points, name="index")
