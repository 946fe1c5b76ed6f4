"""Parametric item response models."""

import dataclasses
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxirt import core
from jaxirt.data import packing
from jaxirt.data.codes import listing
from jaxirt.data.coding import calibration_coding
from jaxirt.data.notices import notify
from jaxirt.data.responses import as_responses
from jaxirt.fitting import engine, problems, tables
from jaxirt.fitting.axes import NormalAxis
from jaxirt.fitting.precision import float64
from jaxirt.fitting.progress import advance, progress
from jaxirt.fitting.results import Fit


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class ParametricFit(Fit):
    """The result of `fit`."""

    def score(self, data: Any = None, *, method: str = "eap") -> pd.DataFrame:
        """Columns `theta` and `se`, by "eap", "map", "ml" or "wle". An ML score can be infinite.

        "index" gives the columns of `SurprisalFit.score`.
        """
        return self._score(data, method)

    def summary(self) -> str:
        tidy = tables.parameter_table(self.coding, self._marginal("A summary").step.report)
        table = tables.wide_table(tidy[tidy["parameter"] != "intercept"])
        table = table.assign(scope=self.item_scopes()).rename_axis(index=None)
        text = table.to_string(float_format="{:.2f}".format, na_rep="", max_rows=60)
        return "\n".join([*self._heading("Graded response model"), self._scope_line(), "", text])


@float64
def fit(data: Any, model: str = "graded") -> ParametricFit:
    """Fit the graded response model, which on binary items is the 2PL, by marginal likelihood.

    >>> import jaxirt
    >>> result = jaxirt.fit(jaxirt.simulated_depression_scale())
    >>> result.converged, result.n_parameters
    (True, 36)
    """
    data = as_responses(data)
    coding = calibration_coding(data, right_wrong=data.items)
    if model not in ("graded", "2pl"):
        raise ValueError(f'model must be "graded" or "2pl", not {model!r}.')
    problems.require_identified(coding)
    with progress("Fitting", 3) as bar:
        for sign in (1.0, -1.0):
            setup = problems.set_up(data, coding, core.Graded.initial, sign=sign)
            advance(bar)
            estimate = engine.estimate(*setup, coding.names, bar)
            slopes = np.asarray(estimate.step.report[0].value)[0, :, 0]
            if slopes.sum() >= 0:
                break
    if estimate.trouble:
        notify(f"The fit has not converged: {estimate.trouble}.")
    if against := [name for name, slope in zip(coding.names, slopes, strict=True) if slope < 0]:
        notify(f"Negative slope for {listing(against)}. List reverse-keyed items in reverse=.")
    return ParametricFit(
        model=jax.tree.map(lambda x: x[0], estimate.step.model),
        coding=coding,
        data=data,
        axis=NormalAxis(0.0, 1.0),
        n_persons=packing.n_persons(estimate.problem.data),
        n_parameters=estimate.n_free,
        trouble=estimate.trouble,
        estimate=estimate,
    )
