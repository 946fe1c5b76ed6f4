"""The checks, as methods of a fit."""

import abc
from typing import Any

import pandas as pd

from jaxirt.fitting.checks.dependence import local_dependence
from jaxirt.fitting.checks.item_fit import item_fit
from jaxirt.fitting.checks.model_fit import model_fit
from jaxirt.fitting.checks.person_fit import person_fit
from jaxirt.fitting.checks.reliability import reliability
from jaxirt.fitting.checks.subject import Subject
from jaxirt.fitting.checks.sum_scores import sum_score_table
from jaxirt.fitting.precision import float64


class Checks(abc.ABC):
    @abc.abstractmethod
    def _subject(self, data: Any) -> Subject:
        """The model with these data or, given None, with its calibration data."""

    @float64
    def model_fit(self, data: Any = None) -> pd.Series:
        """`m2` (or C2), `df`, `p`, `rmsea` with its 90% limits, `srmsr`, `cfi` and `tli`.

        `g2` and `x2` follow if there are at most 10,000 possible patterns. All use the `n` people
        who answered every item. On other data than the fit's own, nothing counts as estimated.
        """
        return model_fit(self._subject(data))

    @float64
    def item_fit(self, data: Any = None) -> pd.DataFrame:
        """S-X2, on the `n_s_x2` people who answered every item; infit and outfit, on all `n`."""
        return item_fit(self._subject(data))

    @float64
    def person_fit(self, data: Any = None) -> pd.DataFrame:
        """`zh` over each row's answers, and its lower-tail `p`. Odd patterns are far below zero."""
        return person_fit(self._subject(data))

    @float64
    def local_dependence(self, data: Any = None) -> pd.DataFrame:
        """Q3, LD-X2 and mutual entropy for each pair of items, on the `n` who answered both."""
        return local_dependence(self._subject(data))

    @float64
    def reliability(self, data: Any = None) -> pd.DataFrame:
        """Each factor's `marginal` reliability and, given data, its EAPs' `empirical` one."""
        return reliability(self._subject(data))

    @float64
    def sum_score_table(self, data: Any = None) -> pd.DataFrame:
        """The EAP and T-score for each sum of the codes, for people who answer every item."""
        return sum_score_table(self._subject(data))
