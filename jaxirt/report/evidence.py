"""Everything that the report on a scale computes."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from jaxirt.data.notices import FitWarning
from jaxirt.diagnostics.classical import item_statistics, option_counts
from jaxirt.diagnostics.correlations import polychoric
from jaxirt.diagnostics.cross_validation import cross_validate
from jaxirt.diagnostics.dif import dif
from jaxirt.diagnostics.dimensionality import parallel_analysis
from jaxirt.diagnostics.side_by_side import item_table, score_table
from jaxirt.fitting.parametric import ParametricFit
from jaxirt.fitting.progress import advance, progress
from jaxirt.fitting.surprisal import SurprisalFit

# Checks that go over the data many times use a random sample of this many rows.
SAMPLE = 10_000


class Evidence:
    """A check that the data rule out is None, with the reason in `refusals`."""

    def __init__(self, graded: ParametricFit, curves: SurprisalFit) -> None:
        self.graded, self.curves = graded, curves
        self.data = data = graded.responses()
        self.refusals: dict[str, str] = {}
        self.sampled = len(data) > SAMPLE
        rows = np.random.default_rng(0).permutation(len(data))[:SAMPLE]
        sample = data.take(np.sort(rows))
        with progress("Checking", 9) as self._bar, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", FitWarning)
            self.scores, self.items = score_table(graded, curves), item_table(graded, curves)
            self.sd, self.reliability = self._whole_sample()
            self.options = option_counts(data)
            self.classical = self._try("classical", lambda: item_statistics(data))
            self.dimensions = self._try("dimensions", lambda: parallel_analysis(sample))
            several = self.dimensions is not None and self.dimensions["retain"].sum() > 1
            self.correlations = polychoric(sample) if several else None
            self.pairs = self._try("pairs", self._dependence)
            self.overall = self._try("overall", graded.model_fit)
            self.item_fit = self._try("item_fit", graded.item_fit)
            self.person_fit = self._try("person_fit", graded.person_fit)
            self.held_out = self._try("held_out", lambda: cross_validate(sample))
            self.dif = self._try("dif", lambda: dif(data)) if len(data.groups) > 1 else None
        self.warnings = list(dict.fromkeys(str(w.message) for w in caught))

    def people(self, rows: Any) -> float:
        """How many people these rows stand for."""
        return float(self.data.counts() @ np.asarray(rows))

    def _whole_sample(self) -> tuple[float, float]:
        """The trait's standard deviation and marginal reliability, over all the groups together."""
        model, membership = self.graded.grouped, self.data.membership
        weights = self.data.row_weights() * (self.data.n_answers() > 0)
        shares = (
            np.ones(1) if membership is None else np.bincount(membership, weights) / weights.sum()
        )
        mean, variance = np.ravel(model.mean), np.ravel(model.covariance)
        total = shares @ (variance + (mean - shares @ mean) ** 2)
        error = variance * (1 - self.graded.reliability()["marginal"].to_numpy())
        return float(total**0.5), float(1 - shares @ error / total)

    def _dependence(self) -> pd.DataFrame:
        """With reversed items turned round, since their dependence would show as a negative Q3."""
        pairs, slope = self.graded.local_dependence(), self.items["slope"].to_dict()
        q3 = pairs["q3"] * [-1 if slope[a] * slope[b] < 0 else 1 for a, b in pairs.index]
        return pairs.assign(q3=q3, q3_centred=q3 - q3.mean())

    def _try(self, name: str, check: Callable[[], Any]) -> Any:
        advance(self._bar)
        try:
            return check()
        except ValueError as error:
            self.refusals[name] = str(error)
            return None
