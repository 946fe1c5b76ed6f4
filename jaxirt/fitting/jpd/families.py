"""The families by name: their links, and their parameters as reported."""

import numpy as np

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
