"""Likelihood-ratio tests."""

import pandas as pd
import scipy

from jaxirt.fitting.parametric import ParametricFit


def likelihood_ratio_test(first: ParametricFit, second: ParametricFit) -> pd.Series:
    """Test the fit with fewer parameters against the other, in which it must be nested.

    Returns `statistic`, `df` and `p`. The chi-squared reference does not hold for a parameter on a
    bound, such as zero guessing or one factor fewer.
    """
    for fit in (first, second):
        if not isinstance(fit, ParametricFit) or fit.estimate is None or fit.data is None:
            raise ValueError("The test needs two results of jaxirt.fit.")
        if not fit.converged:
            raise ValueError(f"One of the fits has not converged: {fit.trouble}.")
        if fit.data.weights is not None or fit.log_prior:
            raise ValueError(
                "With sampling weights or priors, the statistic is not chi-squared. Use "
                "fit.wald_test, or refit with priors=None."
            )
    if first.coding.fingerprint(first.responses()) != second.coding.fingerprint(second.responses()):
        raise ValueError(
            "The fits are not of the same answers, so their likelihoods do not compare."
        )
    small, large = sorted((first, second), key=lambda fit: fit.n_parameters)
    statistic, df = 2 * (large.loglik - small.loglik), large.n_parameters - small.n_parameters
    if df == 0 or statistic < -0.02 - 4 * (first.integration_error + second.integration_error):
        raise ValueError(
            "One fit must have fewer parameters than the other, and fit no better. These are the "
            "same model, or not nested: compare their AIC or BIC."
        )
    statistic = max(statistic, 0.0)
    return pd.Series({"statistic": statistic, "df": df, "p": scipy.special.chdtrc(df, statistic)})
