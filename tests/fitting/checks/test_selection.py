import numpy as np
import pytest

import jaxirt
from jaxirt.fitting.checks.selection import _shifted, selected
from tests import oracles


def test_skip_logic_is_not_taken_for_misfit(scale):
    table = scale.table.astype(float)
    table.loc[table["q1"] + table["q2"] < 2, "q3":] = np.nan
    fit = jaxirt.fit(table)
    with pytest.raises(ValueError, match="skip logic"):
        fit.model_fit()
    with pytest.warns(jaxirt.FitWarning, match="S-X2 is left out"):
        assert fit.item_fit()["p"].isna().all()
    with pytest.warns(jaxirt.FitWarning, match="pairs with 'q3'"):
        assert fit.local_dependence()["p"].dropna().index.tolist() == [("q1", "q2")]


@pytest.mark.parametrize(("n", "share"), [(60, 0.3), (810, 0.1), (810, 0.6), (30_000, 0.2)])
def test_answers_that_are_missing_by_chance_select_nobody(graded, n, share):
    for seed in range(10):
        table = oracles.simulate(n, 9, 4, seed=seed).table
        table = table.mask(np.random.default_rng(seed).random(table.shape) < share)
        by_item, complete = selected(graded._subject(table))
        assert not by_item.any() and not complete


def test_few_shared_respondents_to_skewed_items_select_nobody():
    for seed in range(10):
        answers = oracles.simulate(3000, 100, 2, seed=seed, shift=2.0).table.to_numpy().T
        present = np.random.default_rng(seed).random(answers.shape) < 0.1
        assert not _shifted(answers, present, np.ones(3000)).any()
