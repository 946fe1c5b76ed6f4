"""Contenders for the joint density. Peers fit each distinct conditional once."""

import itertools
import math

import numpy as np

from benchmarks.contenders import r_call

PLAIN = {"penalty": 0, "count_predictors": "raw"}
GAMMA = PLAIN | {"families": "gamma"}
MIXED = PLAIN | {"families": ["pig"] * 3 + ["bernoulli"] * 3}
R_MIXED = """for (j in 1:6) for (bits in 0:31) {
    others <- names(x)[-j][bitwAnd(bits, 2^(0:4)) > 0]
    gamlss(reformulate(c("1", others), names(x)[j]), family = if (j <= 3) PIG else BI, data = x,
        trace = FALSE)
}"""


def pain(seed):
    import jaxirt

    return jaxirt.simulated_pain_scale(seed=seed).to_numpy() + 1


def service_use(seed):
    import jaxirt

    return jaxirt.simulated_service_use(seed=seed).to_numpy()


def ours(answers, resamples=0, **options):
    import jaxirt

    def call():
        fit = jaxirt.fit_jpd(answers, **options)
        assert fit.converged
        fit.score()
        if resamples:
            fit.bootstrap(resamples)

    return call


def statsmodels(answers):
    import statsmodels.api as sm
    from scipy.stats import gamma

    x, p = answers.astype(float), answers.shape[1]
    family = sm.families.Gamma(sm.families.links.Log())

    def call():
        total = np.zeros(len(x))
        for j, size in itertools.product(range(p), range(p)):
            for others in itertools.combinations(np.delete(np.arange(p), j), size):
                design = np.column_stack([np.ones(len(x)), x[:, list(others)]])
                fit = sm.GLM(x[:, j], design, family).fit()
                terms = gamma.logpdf(x[:, j], 1 / fit.scale, scale=fit.mu * fit.scale)
                total += terms / (p * math.comb(p - 1, size))

    return call


def gamlss(answers):
    return r_call(answers, R_MIXED, "suppressMessages(library(gamlss))")
