"""Item response theory and surprisal curves in JAX: from questionnaire answers to scores."""

import importlib
from types import ModuleType

from jaxirt import libraries  # noqa: F401

# isort: split
from jaxirt import core
from jaxirt.data.examples import (
    lsat7,
    simulated_depression_scale,
    simulated_distress_scale,
    simulated_pain_scale,
    simulated_service_use,
)
from jaxirt.data.files import read, read_table
from jaxirt.data.notices import FitWarning
from jaxirt.data.responses import Responses
from jaxirt.diagnostics.classical import internal_consistency, item_statistics, option_counts
from jaxirt.diagnostics.comparison import ScoreComparison, compare_scores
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
from jaxirt.fitting.jpd import JPDFit, fit_jpd
from jaxirt.fitting.parametric import ParametricFit
from jaxirt.fitting.priors import Beta, LogNormal, Normal
from jaxirt.fitting.published import from_parameters
from jaxirt.fitting.results import Fit
from jaxirt.fitting.saving import load
from jaxirt.fitting.simulation import simulate
from jaxirt.fitting.studies import ManyFits, Study, bootstrap, fit_many, study
from jaxirt.fitting.surprisal import SurprisalFit, fit_surprisal

__all__ = [
    "Beta",
    "Fit",
    "FitWarning",
    "JPDFit",
    "LogNormal",
    "ManyFits",
    "Normal",
    "ParametricFit",
    "Responses",
    "ScoreComparison",
    "Study",
    "SurprisalFit",
    "bartlett",
    "bootstrap",
    "compare_scores",
    "core",
    "correlations",
    "cross_validate",
    "dif",
    "eigenvalues",
    "factor_scores",
    "fit",
    "fit_jpd",
    "fit_many",
    "fit_surprisal",
    "from_parameters",
    "internal_consistency",
    "item_statistics",
    "joint_entropy",
    "kmo",
    "likelihood_ratio_test",
    "load",
    "lsat7",
    "mutual_entropy",
    "mutual_entropy_test",
    "option_counts",
    "parallel_analysis",
    "polychoric",
    "polyserial",
    "read",
    "read_table",
    "simulate",
    "simulated_depression_scale",
    "simulated_distress_scale",
    "simulated_pain_scale",
    "simulated_service_use",
    "study",
]


def __getattr__(name: str) -> ModuleType:
    """`jaxirt.plot` and `jaxirt.report` load matplotlib, and so wait for their first use."""
    if name not in ("plot", "report"):
        raise AttributeError(f"module 'jaxirt' has no attribute {name!r}")
    return importlib.import_module(f"jaxirt.{name}")
