"""The array core: pure functions of arrays and pytrees, for `jit`, `vmap` and `grad`.

Precision follows the inputs, and numerical failure comes back as data.
"""

from jaxirt.core import jpd
from jaxirt.core.bands import surprisal_errors
from jaxirt.core.bivariate import Correlation, polychoric, polyserial
from jaxirt.core.bspline import Basis
from jaxirt.core.covariance import Information, item_information, observed_information
from jaxirt.core.cycle import Cycle, cycle, index_shares, jittered_ranks
from jaxirt.core.derivatives import surprisals
from jaxirt.core.em import fit_em
from jaxirt.core.entropy import PairEntropies, entropy, pair_entropies
from jaxirt.core.factorised import Factorised
from jaxirt.core.families.asymptotic import Asymptotic
from jaxirt.core.families.graded import Graded
from jaxirt.core.families.mixed import Mixed
from jaxirt.core.families.nominal import Nominal
from jaxirt.core.families.partial_credit import PartialCredit
from jaxirt.core.families.spline import Bent, Spline
from jaxirt.core.implicit import stationary
from jaxirt.core.index import IndexScores, index_scores, summed_surprisal
from jaxirt.core.information import information
from jaxirt.core.items import Items, Quantity, log_softmax
from jaxirt.core.likelihood import log_likelihood, log_likelihoods
from jaxirt.core.linear import whiten
from jaxirt.core.marginal import Problem, calibrate, fit_marginal
from jaxirt.core.margins import Margins, margin_slopes, margins
from jaxirt.core.model import Model
from jaxirt.core.optimize import Solution, minimize
from jaxirt.core.parameters import ParameterMap
from jaxirt.core.patterns import Patterns, patterns
from jaxirt.core.penalties import Priors, Quadratic
from jaxirt.core.plausible import plausible_values
from jaxirt.core.quadrature import Grid, Rule, normal_grid
from jaxirt.core.ranks import percent_ranks
from jaxirt.core.residuals import (
    MeanSquares,
    mean_squares,
    residual_correlations,
    standardised_likelihoods,
)
from jaxirt.core.rotation import Rotation, rotate
from jaxirt.core.sampled import Sampled
from jaxirt.core.scope import arc_length, item_arc_lengths
from jaxirt.core.scores import Scores, eap, joint_modal_scores, modal_scores
from jaxirt.core.simulate import sample
from jaxirt.core.smoothing import binned_surprisals, smooth_surprisals
from jaxirt.core.start import Start, moment_start
from jaxirt.core.sum_scores import rest_score_tables, sum_score_probabilities
from jaxirt.core.tallies import option_counts, pair_correlations, pair_counts, value_sums

__all__ = [
    "Asymptotic",
    "Basis",
    "Bent",
    "Correlation",
    "Cycle",
    "Factorised",
    "Graded",
    "Grid",
    "IndexScores",
    "Information",
    "Items",
    "Margins",
    "MeanSquares",
    "Mixed",
    "Model",
    "Nominal",
    "PairEntropies",
    "ParameterMap",
    "PartialCredit",
    "Patterns",
    "Priors",
    "Problem",
    "Quadratic",
    "Quantity",
    "Rotation",
    "Rule",
    "Sampled",
    "Scores",
    "Solution",
    "Spline",
    "Start",
    "arc_length",
    "binned_surprisals",
    "calibrate",
    "cycle",
    "eap",
    "entropy",
    "fit_em",
    "fit_marginal",
    "index_scores",
    "index_shares",
    "information",
    "item_arc_lengths",
    "item_information",
    "jittered_ranks",
    "joint_modal_scores",
    "jpd",
    "log_likelihood",
    "log_likelihoods",
    "log_softmax",
    "margin_slopes",
    "margins",
    "mean_squares",
    "minimize",
    "modal_scores",
    "moment_start",
    "normal_grid",
    "observed_information",
    "option_counts",
    "pair_correlations",
    "pair_counts",
    "pair_entropies",
    "patterns",
    "percent_ranks",
    "plausible_values",
    "polychoric",
    "polyserial",
    "residual_correlations",
    "rest_score_tables",
    "rotate",
    "sample",
    "smooth_surprisals",
    "standardised_likelihoods",
    "stationary",
    "sum_score_probabilities",
    "summed_surprisal",
    "surprisal_errors",
    "surprisals",
    "value_sums",
    "whiten",
]
