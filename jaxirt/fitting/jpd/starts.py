"""Starting values: least squares where it is close, and moments otherwise."""

from typing import NamedTuple

import numpy as np
import scipy

from jaxirt.fitting.jpd.columns import Column
from jaxirt.fitting.jpd.families import DISPERSED, INFLATED


class Start(NamedTuple):
    """A row of parameters for each mask."""

    intercept: np.ndarray
    slopes: np.ndarray
    extra: np.ndarray


class Starts:
    """For a response `y` and centred predictors."""

    def __init__(self, column: Column, y: np.ndarray, x: np.ndarray, weights: np.ndarray) -> None:
        self.column, share = column, weights / weights.sum()
        self.mean, self.zeros = share @ y, share @ (y == 0)
        self.variance = share @ (y - self.mean) ** 2
        if column.family == "ordinal":
            shares = np.bincount(y.astype(int), share)
            self.cuts = scipy.special.logit(shares.cumsum()[:-1])
            y = scipy.special.logit(shares.cumsum() - shares / 2)[y.astype(int)]
        elif column.family == "gamma" and column.link == "log":
            y = np.log(y)
        self.centre = share @ y
        both = np.column_stack([x, y - self.centre])
        self.covariance = both.T * share @ both

    def __call__(self, masks: np.ndarray) -> list[Start]:
        """One start for each mask or, where the likelihood may have several maxima, more."""
        family, ones = self.column.family, np.ones(len(masks))
        if family not in ("gaussian", "gamma", "ordinal"):
            return [Start(ones * b, 0.0 * masks, np.outer(ones, x)) for b, x in self._moments()]
        xx, xy, yy = self.covariance[:-1, :-1], self.covariance[-1, :-1], self.covariance[-1, -1]
        gram = xx * (masks[:, :, None] & masks[:, None]) + np.diag(np.diag(xx)) * 1e-9
        slopes = np.linalg.solve(gram, (xy * masks)[..., None])[..., 0]
        left = (yy - slopes @ xy).clip(min=1e-12 * yy)[:, None]
        if family == "ordinal":
            stretch = np.sqrt(yy / left).clip(max=3)
            return [Start(0 * ones, slopes * stretch, self.cuts * stretch)]
        if self.column.link == "log":
            # A Gamma's log has a variance of about s + s^2 / 2, and falls short of log mu by s / 2.
            s = 2 * left / (1 + np.sqrt(1 + 2 * left))
            intercept = np.minimum(self.centre + s[:, 0] / 2, np.log(self.mean))
            return [Start(intercept, slopes, np.log(s))]
        s = left if family == "gaussian" else left / self.mean**2
        return [Start(ones * self.mean, slopes, np.log(s))]

    def _moments(self) -> list[tuple[float, list[float]]]:
        family, starts = self.column.family, []
        if family == "bernoulli":
            return [(scipy.special.logit(self.mean), [])]
        # How many of the zeros are extra ones is what the several starts disagree on.
        for part in (0.1, 0.6, 0.95) if family in INFLATED else (0,):
            z = part * max(self.zeros, 0.01)
            mean = self.mean / (1 - z)
            s = max(((self.variance / self.mean - 1) / mean - z) / 2, 0.1)
            extra = [s] * (family in DISPERSED) + [z / (1 - z)] * (family in INFLATED)
            starts.append((np.log(mean), np.arcsinh(np.sqrt(extra)).tolist()))
        return starts
