"""Figures. Each function returns its figure, and draws on `ax` if given an axes for each panel."""

from jaxirt.plot.density import directionality, indicators
from jaxirt.plot.items import (
    by_group,
    cumulative_item_scopes,
    cumulative_scope,
    entropy,
    expected_score,
    item_information,
    item_scopes,
    power,
    test_information,
)
from jaxirt.plot.options import item_characteristics, probability, sensitivity, surprisal
from jaxirt.plot.people import person_curves, person_item_map, score_distribution
from jaxirt.plot.scores import score_densities, score_scatter
from jaxirt.plot.space import principal_components, probability_triangle, surprisal_surface
from jaxirt.plot.structure import agreement, local_dependence, mutual_entropy, scree
from jaxirt.plot.studies import coverage, recovery, score_recovery

__all__ = [
    "agreement",
    "by_group",
    "coverage",
    "cumulative_item_scopes",
    "cumulative_scope",
    "directionality",
    "entropy",
    "expected_score",
    "indicators",
    "item_characteristics",
    "item_information",
    "item_scopes",
    "local_dependence",
    "mutual_entropy",
    "person_curves",
    "person_item_map",
    "power",
    "principal_components",
    "probability",
    "probability_triangle",
    "recovery",
    "score_densities",
    "score_distribution",
    "score_recovery",
    "score_scatter",
    "scree",
    "sensitivity",
    "surprisal",
    "surprisal_surface",
    "test_information",
]
