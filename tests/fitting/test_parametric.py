import subprocess
import sys
import warnings
from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import logsumexp

import jaxirt
from jaxirt.fitting import engine
from tests import oracles


def coefficients(fit):
    return fit.model.items.slope[:, 0], fit.model.items.intercept


def dense_loglik(fit, table):
    theta = np.linspace(-8, 8, 1601)
    joint = -(theta**2) / 2 - logsumexp(-(theta**2) / 2)
    for a, d, answers in zip(*coefficients(fit), table.to_numpy().T, strict=True):
        joint = joint + np.log(oracles.graded(a, d, theta) + 1e-300)[answers]
    return logsumexp(joint, axis=1).sum()


def test_lsat7_from_counts_equals_its_unrolled_rows():
    counts = oracles.lsat7()
    fit = jaxirt.fit(jaxirt.Responses(counts, frequency="n"))
    assert fit.converged and fit.n_parameters == 10
    assert fit.loglik == pytest.approx(-2658.805, abs=1e-3)
    assert fit.bic == pytest.approx(2 * 2658.805 + 10 * np.log(1000), abs=2e-3)
    unrolled = jaxirt.fit(counts.loc[counts.index.repeat(counts["n"])].drop(columns="n"))
    pd.testing.assert_frame_equal(unrolled.parameters(), fit.parameters(), atol=1e-6)


def test_the_log_likelihood_is_that_of_the_true_integral(scale, graded):
    assert graded.loglik == pytest.approx(dense_loglik(graded, scale.table), abs=1e-4)
    assert graded.log_likelihood().sum() == pytest.approx(graded.loglik, abs=1e-4)


def test_estimates_alone_need_no_information_matrix(scale, graded):
    fit = jaxirt.fit(scale.table)
    table = fit.parameters(errors=False)
    assert "uncertainty" not in vars(fit.estimate)
    pd.testing.assert_frame_equal(table, graded.parameters().assign(se=np.nan))


def test_the_grid_is_refined_for_a_sharp_test(graded):
    table = oracles.simulate(810, 9, 4, seed=1, slopes=(5, 7)).table
    fit = jaxirt.fit(table)
    assert len(fit.estimate.problem.rule.nodes) > len(graded.estimate.problem.rule.nodes)
    assert fit.converged and fit.integration_error < 0.004
    assert fit.loglik == pytest.approx(dense_loglik(fit, table), abs=1e-3)


def test_large_data_recover_the_truth_within_their_standard_errors():
    truth = oracles.simulate(30_000, 12, 3, seed=2)
    table = truth.table.astype(float)
    table.iloc[::3, 4] = np.nan
    fit = jaxirt.fit(table)
    found = fit.parameters().query("parameter != 'difficulty'")
    z = (found["estimate"] - np.column_stack([truth.slope, truth.intercept]).ravel()) / found["se"]
    assert z.abs().max() < 3.5 and 0.6 < z.std() < 1.4
    assert fit.log_likelihood().sum() == pytest.approx(fit.loglik, abs=0.01)


def test_scores_match_brute_force(scale, graded):
    rows = scale.table.iloc[:6].astype(float)
    rows.iloc[0, :5] = np.nan
    scores = {method: graded.score(rows, method=method) for method in ("eap", "map", "ml", "wle")}
    slope, intercept = coefficients(graded)
    for row, pattern in rows.iterrows():

        def derivative(f, t, h=1e-4):
            return (f(t + h) - f(t - h)) / (2 * h)

        def score(t, pattern=pattern):
            return derivative(
                lambda t: np.log(oracles.likelihood(slope, intercept, pattern, t)[0]), t
            )

        def information(t, pattern=pattern):
            curves = [
                partial(oracles.graded, slope[j], intercept[j])
                for j in np.flatnonzero(pattern.notna())
            ]
            return sum((derivative(p, t) ** 2 / p(t)).sum() for p in curves)

        mass, mean, square = (oracles.moment(slope, intercept, pattern, k) for k in range(3))
        sd = np.sqrt(square / mass - (mean / mass) ** 2)
        assert_allclose(scores["eap"].loc[row], [mean / mass, sd], atol=1e-6)
        for method, prior in (("map", 1), ("ml", 0)):
            mode = brentq(lambda t, prior=prior: score(t) - prior * t, -6, 6)
            se = (prior - derivative(score, mode)) ** -0.5
            assert_allclose(scores[method].loc[row], [mode, se], atol=2e-4)
        # For logistic graded items, Warm's J is the derivative of the information.
        warm = brentq(lambda t: score(t) + derivative(information, t) / (2 * information(t)), -6, 6)
        assert_allclose(scores["wle"].loc[row], [warm, information(warm) ** -0.5], atol=2e-4)


def test_information_is_by_item(graded):
    theta, (slope, intercept) = np.array([-1.0, 0.5]), coefficients(graded)
    p = [oracles.graded(slope[2], intercept[2], theta + h) for h in (-1e-5, 0, 1e-5)]
    assert_allclose(graded.information(theta)["q3"], (((p[2] - p[0]) / 2e-5) ** 2 / p[1]).sum(0))


@given(seed=st.integers(0, 1000))
def test_order_and_recoding_change_nothing(scale, graded, seed):
    random = np.random.default_rng(seed)
    table = scale.table.sample(frac=1, random_state=random).sample(
        frac=1, axis=1, random_state=random
    )
    fit = jaxirt.fit(table * random.integers(1, 4) + random.integers(0, 5))
    assert fit.loglik == pytest.approx(graded.loglik, abs=1e-8)
    pd.testing.assert_frame_equal(fit.score().sort_index(), graded.score(), atol=1e-8)


def test_a_second_fit_of_a_similar_size_compiles_nothing(traces):
    def work(n, seed):
        table = oracles.simulate(n, 6, 3, seed=seed).table.astype(float)
        table.iloc[0, 0] = np.nan if seed % 2 else 1
        fit = jaxirt.fit(table)
        return fit.parameters(), fit.score(), fit.score(method="map"), repr(fit)

    work(1000, 0)
    assert traces
    traces.clear()
    for seed, n in enumerate((1000, 1100, 700, 2500), 1):
        work(n, seed)
    assert not traces


def test_a_fit_that_was_cut_short_says_so(scale, monkeypatch):
    monkeypatch.setitem(engine.ALGORITHMS, "quasi-newton", (jaxirt.core.fit_marginal, 2, 2))
    with pytest.warns(jaxirt.FitWarning, match="not converged"):
        fit = jaxirt.fit(scale.table)
    assert not fit.converged and "NOT CONVERGED" in repr(fit)


def test_duplicate_items_are_named_and_never_converged(scale):
    with pytest.warns(jaxirt.FitWarning, match="slope of 'q1', 'q9'"):
        assert not jaxirt.fit(scale.table.assign(q9=scale.table["q1"])).converged


def test_rows_without_answers_keep_their_place_and_do_not_count(scale, graded):
    fit = jaxirt.fit(scale.table.reindex([-1, *scale.table.index]))
    assert fit.bic == pytest.approx(graded.bic)
    assert fit.score().iloc[0].isna().all() and fit.score().iloc[1:].notna().all().all()


def test_a_slope_that_levels_off_is_never_converged():
    outcomes = []
    for seed in range(25):
        with warnings.catch_warnings(action="ignore", category=jaxirt.FitWarning):
            fit = jaxirt.fit(oracles.simulate(150, 3, 2, seed=seed, slopes=(1, 1)).table)
        outcomes.append((fit.converged, np.abs(fit.model.items.slope).max() > 12))
    assert (False, True) in outcomes and (True, True) not in outcomes


def test_a_code_that_only_a_zero_frequency_has(scale):
    table = scale.table.assign(n=1)
    table.loc[0, ["q1", "n"]] = 4, 0
    fit = jaxirt.fit(jaxirt.Responses(table, frequency="n"))
    assert fit.loglik == pytest.approx(jaxirt.fit(scale.table.iloc[1:]).loglik)


def test_new_data_of_one_person_or_reversed(scale, graded):
    assert_allclose(graded.score(scale.table.iloc[3].to_dict()), graded.score().iloc[[3]])
    with pytest.raises(ValueError, match="reverse 'q1'"):
        graded.score(jaxirt.Responses(scale.table, reverse=["q1"]))


def test_absent_columns_are_named(scale, graded):
    with pytest.warns(jaxirt.FitWarning, match="no column for 'q2'"):
        without = graded.score(scale.table.drop(columns="q2").assign(note="text"))
    pd.testing.assert_frame_equal(without, graded.score(scale.table.assign(q2=np.nan)))


def test_results_are_numpy_doubles_and_names_stay_text(scale, graded):
    assert not jax.config.jax_enable_x64
    assert type(graded.model.items.slope) is np.ndarray and graded.model.items.slope.dtype == float
    assert "&lt;b&gt;" in jaxirt.fit(scale.table.rename(columns={"q1": "<b>"}))._repr_html_()


def test_importing_changes_no_setting():
    code = "import jax; a = dict(jax.config.values); import jaxirt.cli; b = jax.config.values\n"
    subprocess.run([sys.executable, "-c", code + "assert all(b[k] == a[k] for k in a)"], check=True)
