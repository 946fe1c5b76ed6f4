"""Wald tests of linear constraints."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import scipy

from jaxirt.fitting.engine import Estimate
from jaxirt.fitting.slots import Selector


def wald_test(
    estimate: Estimate, covariance: np.ndarray, fixed: Mapping[Selector, float], equal: Sequence
) -> pd.Series:
    """`g' (C V C')^+ g`, where the constraints' gaps g have the derivatives C by the parameters."""
    slots, contrasts, gaps = estimate.setup.slots, [], []
    values, index = slots.values_at(estimate.u), slots.index
    # A fixed slot's index, -1, picks the row of zeros.
    rows = np.eye(len(estimate.u) + 1, len(estimate.u))
    for selector, value in fixed.items():
        group, slot, _ = slots.select(selector)
        if slots.on_logit[slot].any() and value in (0, 1):
            raise ValueError(
                f"A Wald test cannot put {selector!r} on its bound. Compare the AIC of a fit "
                "without it."
            )
        contrasts.extend(rows[index[group, slot]])
        gaps.extend(values[group, slot] - slots.on_own_scale(selector, slot, value))
    for where in (where for selectors in equal for where in slots.sets(selectors)):
        contrasts.extend(np.diff(rows[index[where]], axis=0))
        gaps.extend(np.diff(values[where]))
    contrasts = np.array(contrasts)
    if not contrasts.any():
        raise ValueError("The test names no constraint that the fit does not have already.")
    df, variance = np.linalg.matrix_rank(contrasts), contrasts @ covariance @ contrasts.T
    statistic = gaps @ np.linalg.pinv(variance, 1e-12, hermitian=True) @ gaps
    if contrasts[:, estimate.uncertainty.lost].any():
        statistic = np.nan
    return pd.Series({"statistic": statistic, "df": df, "p": scipy.special.chdtrc(df, statistic)})
