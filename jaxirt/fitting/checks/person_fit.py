"""Person fit."""

import pandas as pd
import scipy
from jaxtyping import Array

from jaxirt import core
from jaxirt.fitting.checks.subject import Subject, scores
from jaxirt.fitting.programs import compiled


def person_fit(subject: Subject) -> pd.DataFrame:
    persons, rule = subject.persons()
    zh = persons.by_row(_zh(subject.model, persons.patterns, rule))
    return persons.table({"zh": zh, "p": scipy.special.ndtr(zh)})


@compiled
def _zh(model: core.Model, data: core.Patterns, rule: core.Rule) -> Array:
    return core.standardised_likelihoods(model, data, scores(model, data, rule).theta)
