"""Simulated files of kinds that trip IRT software. The figures are R mirt 1.46.1's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxirt

SLOPES = np.array([1.184, 1.403, 1.766, 1.073, 1.413, 1.859, 0.778, 1.195])


@pytest.fixture(scope="module")
def fit(awkward):
    return lambda name, **options: jaxirt.fit(jaxirt.read(awkward / f"{name}.csv", **options))


@pytest.fixture(scope="module")
def clean(fit):
    return fit("clean")


def levels(fit, item):
    return fit.parameters().query("item == @item and parameter == 'intercept'")["level"].tolist()


def test_clean(clean, fit):
    assert (clean.loglik, clean.n_parameters) == (pytest.approx(-5711.975, abs=0.01), 40)
    assert_allclose(clean.model.items.slope[:, 0], SLOPES, atol=0.005)
    assert fit("clean").loglik == clean.loglik


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("odd_codes", {}),
        ("missing_codes", {"missing": [-99, 9]}),
        ("reverse_keyed", {"reverse": ["q1", "q3", "q6"]}),
        ("constant_item", {"items": [f"q{j}" for j in range(1, 9)]}),
    ],
)
def test_same_as_clean(clean, fit, name, options):
    other = fit(name, **options)
    assert other.loglik == pytest.approx(clean.loglik, abs=1e-6)
    assert_allclose(other.parameters()["estimate"], clean.parameters()["estimate"], atol=1e-6)


def test_codes_are_shown_as_given(fit):
    assert levels(fit("odd_codes"), "q7") == ["0|0.5", "0.5|1", "1|1.5", "1.5|2"]


def test_unused_categories(fit, awkward):
    with pytest.warns(jaxirt.FitWarning, match=r"2 of 'q3'\.$"):
        result = fit("unused_category")
    with pytest.warns(jaxirt.FitWarning, match="2 of 'q3'; 0 of 'q6'"):
        fit("unused_category", categories=range(5))
    assert (result.loglik, result.n_parameters) == (pytest.approx(-5413.363, abs=0.01), 38)
    assert np.isfinite(result.parameters()[["estimate", "se"]]).all().all()
    assert levels(result, "q3") == ["0|1", "1|3", "3|4"]
    for new in (jaxirt.read, pd.read_csv):
        with pytest.raises(ValueError, match="'q3' has the answer 2 in row"):
            result.score(new(awkward / "clean.csv"))


def test_undeclared_missing_codes(fit, clean, awkward):
    with pytest.raises(ValueError, match=r"(?s)'q1' holds -99.*'q5' holds 9"):
        fit("missing_codes")
    with pytest.raises(ValueError, match="'q1' has the answer -99"):
        clean.score(jaxirt.read(awkward / "missing_codes.csv"))


def test_undeclared_reverse_keying(fit, clean):
    with pytest.warns(jaxirt.FitWarning, match="'q1', 'q3', 'q6'"):
        result = fit("reverse_keyed")
    assert_allclose(
        result.model.items.slope[:, 0], SLOPES * [-1, 1, -1, 1, 1, -1, 1, 1], atol=0.005
    )
    assert_allclose(result.score(), clean.score(), atol=1e-3)


def test_new_people(clean, awkward):
    new = jaxirt.read(awkward / "score_new.csv", id="id")
    expected = {
        "eap": [-2.555, 2.612, 0.499, 2.271, 0.023, -0.110, np.nan],
        "ml": [-np.inf, np.inf, 0.627, np.inf, 0.044, -0.141, np.nan],
        "wle": [-3.880, 3.901, 0.625, 3.235, 0.046, -0.141, np.nan],
    }
    ids = ["all_low", "all_high", "mixed_a", "high_partial", "one_answer", "mixed_b", "no_answers"]
    table = pd.read_csv(awkward / "score_new.csv", index_col="id")
    for method, theta in expected.items():
        scores = clean.score(new, method=method)
        assert_allclose(scores.loc[ids, "theta"], theta, atol=0.005)
        alone = pd.concat([clean.score(table.loc[[name]], method=method) for name in table.index])
        assert_allclose(alone, scores, atol=1e-9)


def test_frequencies(fit):
    result = fit("weights", frequency="w")
    assert result.loglik == pytest.approx(-9366.145, abs=0.01)
    assert result.n_persons == 823 and result.score().notna().all().all()
