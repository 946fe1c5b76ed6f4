import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import jaxirt
from tests import oracles

WORDS = ["never", "rarely", "often", "always"]


def test_answers_follow_the_graded_probabilities(graded):
    table = jaxirt.simulate(graded, 20_000, trait=np.full(20_000, 0.7))
    items = graded.model.items
    for j, name in enumerate(table):
        p = oracles.graded(items.slope[j, 0], items.intercept[j], 0.7)[:, 0]
        assert stats.chisquare(np.bincount(table[name]), 20_000 * p).pvalue > 1e-3
    assert np.abs(np.triu(table.corr(), 1)).max() < 0.03


@given(st.integers(0, 2**40), st.integers(1, 3000))
def test_a_seed_gives_the_same_people_at_any_chunk_size_and_sample_size(graded, seed, n):
    whole = jaxirt.simulate(graded, 3000, seed=seed, missing=0.1)
    part = jaxirt.simulate(graded, n, seed=seed, missing=0.1, chunk_size=100)
    assert np.array_equal(part, whole[:n], equal_nan=True)
    assert not whole.equals(jaxirt.simulate(graded, 3000, seed=seed + 1, missing=0.1))


def test_the_trait_and_the_omissions_can_be_chosen(graded):
    table, trait = jaxirt.simulate(
        graded,
        5000,
        trait=stats.gamma(2),
        missing=lambda theta: {"q1": 1.0 * (theta > 2), "q2": 0.25},
        return_trait=True,
    )
    assert stats.kstest(trait["theta"], stats.gamma(2).cdf).pvalue > 0.01
    assert table["q1"].isna().equals(trait["theta"] > 2)
    assert table["q2"].isna().mean() == pytest.approx(0.25, abs=0.02)
    assert table["q3"].notna().all()


def test_a_series_of_chances_is_matched_by_name_and_a_table_is_no_model(graded):
    table = jaxirt.simulate(graded, 10, missing=pd.Series({"q9": 0.0, "q1": 1.0}))
    assert table.columns[table.isna().any()].tolist() == ["q1"]
    with pytest.raises(ValueError, match="needs a fitted model"):
        jaxirt.simulate(table, 10)


def test_words_and_reversed_items_come_back_in_the_datas_own_codes(scale, graded):
    words = scale.table.assign(q2=3 - scale.table["q2"]).map(WORDS.__getitem__)
    fit = jaxirt.fit(jaxirt.Responses(words, categories=WORDS, reverse=["q2"]))
    table, numbers = jaxirt.simulate(fit, 500), jaxirt.simulate(graded, 500)
    assert table["q1"].tolist() == [WORDS[k] for k in numbers["q1"]]
    assert table["q2"].tolist() == [WORDS[3 - k] for k in numbers["q2"]]
    assert list(table["q2"].cat.categories) == WORDS
    pd.testing.assert_frame_equal(fit.score(table), graded.score(numbers))


def test_spline_models_reproduce_their_option_shares(scale):
    for method in ("marginal", "cycle"):
        table = jaxirt.simulate(jaxirt.fit_surprisal(scale.table, method=method), 20_000)
        shares = [x.apply(lambda c: c.value_counts(normalize=True)) for x in (table, scale.table)]
        assert (shares[0] - shares[1]).abs().max().max() < 0.03


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "whole number"),
        ({"n": {"men": 5}}, "each of the groups"),
        ({"trait": np.zeros(9)}, "10 people by 1"),
        ({"trait": np.full(10, np.nan)}, "finite"),
        ({"missing": 1.5}, "from 0 to 1"),
        ({"missing": {"q99": 0.1}}, "q99"),
    ],
)
def test_bad_settings_are_named(graded, options, message):
    with pytest.raises(ValueError, match=message):
        jaxirt.simulate(graded, **{"n": 10} | options)
