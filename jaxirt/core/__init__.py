"""The array core: pure functions of arrays and pytrees, for `jit`, `vmap` and `grad`.

Precision follows the inputs, and numerical failure comes back as data.
"""

from jaxirt.core.bands import surprisal_errors
from jaxirt.core.bspline import Basis
from jaxirt.core.covariance import observed_information
from jaxirt.core.cycle import Cycle, cycle, index_shares, jittered_ranks
from jaxirt.core.derivatives import surprisals
from jaxirt.core.entropy import PairEntropies, entropy, pair_counts, pair_entropies
from jaxirt.core.families.graded import Graded
from jaxirt.core.families.mixed import Mixed
from jaxirt.core.families.nominal import Nominal
from jaxirt.core.families.spline import Bent, Spline
from jaxirt.core.index import IndexScores, index_scores, summed_surprisal
from jaxirt.core.information import information
from jaxirt.core.items import Items, Quantity, log_softmax
from jaxirt.core.likelihood import log_likelihood, log_likelihoods
from jaxirt.core.marginal import Problem, fit_marginal
from jaxirt.core.model import Model
from jaxirt.core.optimize import Solution, minimize
from jaxirt.core.parameters import ParameterMap
from jaxirt.core.patterns import Patterns, patterns
from jaxirt.core.penalties import Quadratic
from jaxirt.core.quadrature import Grid, normal_grid
from jaxirt.core.ranks import percent_ranks
from jaxirt.core.scope import arc_length, item_arc_lengths
from jaxirt.core.scores import Scores, eap, modal_scores
from jaxirt.core.simulate import sample
from jaxirt.core.smoothing import binned_surprisals, smooth_surprisals
from jaxirt.core.start import Start, moment_start

__all__ = [
    "Basis",
    "Bent",
    "Cycle",
    "Graded",
    "Grid",
    "IndexScores",
    "Items",
    "Mixed",
    "Model",
    "Nominal",
    "PairEntropies",
    "ParameterMap",
    "Patterns",
    "Problem",
    "Quadratic",
    "Quantity",
    "Scores",
    "Solution",
    "Spline",
    "Start",
    "arc_length",
    "binned_surprisals",
    "cycle",
    "eap",
    "entropy",
    "fit_marginal",
    "index_scores",
    "index_shares",
    "information",
    "item_arc_lengths",
    "jittered_ranks",
    "log_likelihood",
    "log_likelihoods",
    "log_softmax",
    "minimize",
    "modal_scores",
    "moment_start",
    "normal_grid",
    "observed_information",
    "pair_counts",
    "pair_entropies",
    "patterns",
    "percent_ranks",
    "sample",
    "smooth_surprisals",
    "summed_surprisal",
    "surprisal_errors",
    "surprisals",
]
