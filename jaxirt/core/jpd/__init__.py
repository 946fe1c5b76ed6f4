"""The joint density as a product of regressions, averaged over the orders of its columns."""

from jaxirt.core.jpd.density import Conditionals, Density, Score, log_density
from jaxirt.core.jpd.families import (
    PIG,
    Bernoulli,
    Family,
    Gamma,
    Gaussian,
    NegativeBinomial,
    Ordinal,
    Poisson,
    ZeroInflated,
)
from jaxirt.core.jpd.regression import Blocks, Regression, regress, scale_by_newton

__all__ = [
    "PIG",
    "Bernoulli",
    "Blocks",
    "Conditionals",
    "Density",
    "Family",
    "Gamma",
    "Gaussian",
    "NegativeBinomial",
    "Ordinal",
    "Poisson",
    "Regression",
    "Score",
    "ZeroInflated",
    "log_density",
    "regress",
    "scale_by_newton",
]
