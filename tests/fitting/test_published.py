import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from scipy.stats import kstest, norm

import jaxirt
from tests import oracles


def test_every_family_follows_its_formula():
    table = pd.DataFrame(
        [
            {"item": "four", "a": 1.2, "b1": 0.5, "c": 0.2, "u": 0.9},
            {"item": "rated", "a": 0.8, "b1": -1, "b2": 0.3},
            {"item": "credit", "a": 1.5, "b1": 0.4, "b2": -0.2},
            {"item": "choice", "a1": -1, "a2": 1, "b1": 0.1, "b2": 0.6},
        ]
    )
    models = {"four": "4pl", "credit": "gpcm", "choice": "nominal"}
    model = jaxirt.from_parameters(table, models, link="probit")
    t, p = 0.7, model.probability([100 * norm.cdf(0.7)]).iloc[0]
    assert_allclose(p["four"][1], 0.2 + 0.7 * norm.cdf(1.2 * (t - 0.5)))
    assert_allclose(p["rated"][1], norm.cdf(0.8 * (t + 1)) - norm.cdf(0.8 * (t - 0.3)))
    assert_allclose(p["credit"], softmax(np.cumsum([0, 1.5 * (t - 0.4), 1.5 * (t + 0.2)])))
    assert_allclose(p["choice"], softmax(np.cumsum([0, -(t - 0.1), 2 * (t - 0.6)])))
    assert_allclose(model.item_table().loc["choice", ["difficulty_1", "difficulty_2"]], [0.1, 0.6])
    assert "from given parameters" in repr(model)


def published(fit):
    table = fit.item_table()[["slope", "difficulty_1", "difficulty_2", "difficulty_3"]]
    return table.set_axis(["a", "b1", "b2", "b3"], axis=1)


def test_one_person_is_scored_as_by_the_fit(scale, graded):
    model = jaxirt.from_parameters(published(graded), categories=[1, 2, 3, 4])
    for method in ("eap", "wle"):
        assert_allclose(
            model.score(scale.table.iloc[7] + 1, method=method),
            graded.score(method=method).iloc[[7]],
        )
    with pytest.warns(jaxirt.FitWarning, match="start at 0"):
        jaxirt.from_parameters(published(graded)).score(np.ones((1, 9)))
    with pytest.raises(ValueError, match="no calibration data"):
        model.score()


def test_the_scaling_constant_and_the_population():
    model = jaxirt.from_parameters(
        {"item": ["x"], "a": [1], "b": [0]}, "2pl", scaling=1.7, mean=1, sd=2
    )
    assert model.probability([50])["x", 1].item() == pytest.approx(expit(1.7))
    moments = [oracles.moment([3.4], [[1.7]], [0], power) for power in (0, 1)]
    assert model.score({"x": 0})["theta"].item() == pytest.approx(1 + 2 * moments[1] / moments[0])


@pytest.mark.parametrize(
    ("row", "model", "message"),
    [
        ({"a": 1, "b1": 1, "b2": 0}, "graded", "must rise"),
        ({"a": 1, "b": 0, "c": 0.2}, "2pl", "takes exactly"),
        ({"a": 1, "b": 0}, "3pl", "takes exactly"),
        ({"a": 1, "d": 0}, "2pl", "takes exactly"),
        ({"a": "x", "b": 0}, "2pl", "not finite"),
        ({"a": 1, "b": 0, "c": 2}, "3pl", "between 0 and 1"),
    ],
)
def test_bad_tables_name_the_item(row, model, message):
    with pytest.raises(ValueError, match=f"'sleep'.*{message}"):
        jaxirt.from_parameters([{"item": "sleep"} | row], model)


def test_anchors_put_new_items_on_the_old_scale():
    slope = np.array([[1.6], [1.2], [2.0], [1.0], [1.5], [1.1]])
    table = oracles.simulate_factors(6000, slope, [[1.5]], mean=[0.7], seed=0).table
    a = slope[:3, 0]
    bank = jaxirt.from_parameters({"item": ["q1", "q2", "q3"], "a": a, "b1": -1 / a, "b2": 1 / a})
    fit = jaxirt.fit(table, anchors=bank)
    items, latent = fit.item_table("intercept"), fit.latent()
    assert fit.converged and fit.n_parameters == 9 + 2
    assert_allclose(items["slope"][:3], a)
    assert (np.abs(items["slope"] - slope[:, 0]) < 3 * items["se_slope"])[3:].all()
    assert (np.abs(latent["estimate"] - [0.7, 1.5]) < 3 * latent["se"]).all()


def test_plausible_values_are_posterior_draws(scale, graded):
    values = graded.plausible_values(draws=3)
    assert values.equals(graded.plausible_values(draws=3)) and values["pv1"].is_unique
    assert kstest(values["pv2"], "norm").pvalue > 0.01
    one = graded.plausible_values(scale.table.iloc[[0] * 5000], draws=2).to_numpy()
    assert_allclose([one.mean(), one.std()], graded.score().iloc[0], atol=0.012)


def test_a_shortened_test(graded):
    short, by_item = graded.test_information([0, 1], items=["q1", "q3"]), graded.information([0, 1])
    assert_allclose(short["se"], (by_item["q1"] + by_item["q3"]) ** -0.5)


def test_guessing_may_be_called_g():
    table, answers = pd.DataFrame({"a": 1.5, "b": [-1, 0, 1], "g": 0.25, "u": 1}), [[1, 0, 1]]
    expected = jaxirt.from_parameters(table.rename(columns={"g": "c"}), "3pl").score(answers)
    assert jaxirt.from_parameters(table, "3pl").score(answers).equals(expected)
    with pytest.raises(ValueError, match="takes exactly"):
        jaxirt.from_parameters(table)


@pytest.mark.parametrize(
    ("columns", "categories", "message"),
    [
        ({"b": -2.0}, None, "fills 'b', 'b1', 'b2'"),
        ({"b2": np.nan, "b3": 2.0}, None, "without a gap"),
        ({}, {"x": [1, 2, 3], "Y": [1, 2, 3]}, "names no item: 'Y'"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(columns, categories, message):
    table = {"item": ["x", "y"], "a": 1.0, "b1": 0.0, "b2": 1.0} | columns
    with pytest.raises(ValueError, match=message):
        jaxirt.from_parameters(table, categories=categories)
