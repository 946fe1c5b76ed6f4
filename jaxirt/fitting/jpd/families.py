"""The families by name: their links, their parameters as reported, and draws from them."""

import numpy as np
from scipy.special import expit

from jaxirt.core import jpd as core
from jaxirt.fitting.jpd.columns import COUNTS, Column

# The first link is the default.
LINKS = {
    "gaussian": ("identity",),
    "gamma": ("log", "identity"),
    "bernoulli": ("logit",),
    "ordinal": ("logit",),
} | dict.fromkeys(COUNTS, ("log",))
DISPERSED, INFLATED = ("negbin", "pig", "zinb"), ("zip", "zinb")


def core_family(column: Column) -> core.Family:
    return {
        "gaussian": core.Gaussian(),
        "gamma": core.Gamma(column.link),
        "bernoulli": core.Bernoulli(),
        "ordinal": core.Ordinal(),
        "poisson": core.Poisson(),
        "negbin": core.NegativeBinomial(),
        "pig": core.PIG(),
        "zip": core.ZeroInflated(core.Poisson()),
        "zinb": core.ZeroInflated(core.NegativeBinomial()),
    }[column.family]


def dispersion(column: Column, extra: np.ndarray) -> np.ndarray:
    if column.family in DISPERSED:
        return np.sinh(extra[:, 0]) ** 2
    if column.family in ("gaussian", "gamma"):
        return np.exp(extra[:, 0])
    return np.full(len(extra), np.nan)


def zero_prob(column: Column, extra: np.ndarray) -> np.ndarray:
    return np.tanh(extra[:, -1]) ** 2 if column.family in INFLATED else np.full(len(extra), np.nan)


def draw(
    column: Column, eta: np.ndarray, extra: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """A value for each linear predictor and row of extra parameters."""
    s = dispersion(column, extra).clip(min=1e-10)
    if column.family == "gaussian":
        return random.normal(eta, np.sqrt(s))
    if column.family == "bernoulli":
        return np.take(column.levels, random.random(len(eta)) < expit(eta))
    if column.family == "ordinal":
        return np.take(column.levels, (random.logistic(eta)[:, None] > extra).sum(1))
    # Chained regressions can reach means that no data had: below zero, or past any count.
    mean = np.exp(eta.clip(max=200)) if column.link == "log" else eta.clip(min=1e-10)
    if column.family == "gamma":
        return random.gamma(1 / s, mean * s).clip(min=1e-300)
    if column.family in DISPERSED:
        mean *= random.wald(1, 1 / s) if column.family == "pig" else random.gamma(1 / s, s)
    kept = ~(random.random(len(eta)) < zero_prob(column, extra))
    return random.poisson(mean.clip(0, 1e15)) * kept
