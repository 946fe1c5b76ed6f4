"""Item response theory and surprisal curves in JAX: from questionnaire answers to scores."""

from jaxirt import core
from jaxirt.data.examples import simulated_depression_scale
from jaxirt.data.files import read
from jaxirt.data.notices import FitWarning
from jaxirt.data.responses import Responses
from jaxirt.diagnostics.classical import internal_consistency, item_statistics, option_counts
from jaxirt.diagnostics.correlations import correlations, polychoric, polyserial
from jaxirt.diagnostics.cross_validation import cross_validate
from jaxirt.diagnostics.dif import dif
from jaxirt.diagnostics.dimensionality import (
    bartlett,
    eigenvalues,
    factor_scores,
    kmo,
    parallel_analysis,
)
from jaxirt.diagnostics.likelihood_ratio import likelihood_ratio_test
from jaxirt.diagnostics.mutual_entropy import joint_entropy, mutual_entropy, mutual_entropy_test
from jaxirt.fitting.calibration import fit
from jaxirt.fitting.parametric import ParametricFit
from jaxirt.fitting.priors import Beta, LogNormal, Normal
from jaxirt.fitting.published import from_parameters
from jaxirt.fitting.results import Fit
from jaxirt.fitting.surprisal import SurprisalFit, fit_surprisal

__all__ = [
    "Beta",
    "Fit",
    "FitWarning",
    "LogNormal",
    "Normal",
    "ParametricFit",
    "Responses",
    "SurprisalFit",
    "bartlett",
    "core",
    "correlations",
    "cross_validate",
    "dif",
    "eigenvalues",
    "factor_scores",
    "fit",
    "fit_surprisal",
    "from_parameters",
    "internal_consistency",
    "item_statistics",
    "joint_entropy",
    "kmo",
    "likelihood_ratio_test",
    "mutual_entropy",
    "mutual_entropy_test",
    "option_counts",
    "parallel_analysis",
    "polychoric",
    "polyserial",
    "read",
    "simulated_depression_scale",
]
