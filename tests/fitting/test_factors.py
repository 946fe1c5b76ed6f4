import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import orthogonal_procrustes
from scipy.optimize import minimize
from scipy.special import logsumexp

import jaxirt
from jaxirt.core import rotation
from jaxirt.fitting import plans
from tests import oracles

CROSS = np.array(
    [[1.6, 0], [1.2, 0], [2.0, 0], [1.0, 0.9], [0, 1.5], [0, 1.1], [0, 1.8], [-0.6, 1.4]]
)
COVARIANCE = np.array([[1, 0.4], [0.4, 1]])


def members(slope):
    return {f"T{d}": [f"q{j + 1}" for j in np.flatnonzero(x)] for d, x in enumerate(slope.T)}


@pytest.fixture(scope="module")
def crossed():
    truth = oracles.simulate_factors(2000, CROSS, COVARIANCE, seed=0)
    return truth, jaxirt.fit(truth.table, factors=members(CROSS))


@pytest.fixture(scope="module")
def explored():
    slope = np.kron(np.eye(3), [[1.8], [1.5], [1.2], [1.4]])
    truth = oracles.simulate_factors(3000, slope, 0.3 + 0.7 * np.eye(3), seed=1)
    return truth, jaxirt.fit(truth.table, factors=3)


def log_joint(model, pattern, theta):
    """Of one pattern at points by factors."""
    items, centred = model.items, theta - model.mean
    value = -(centred @ np.linalg.inv(model.covariance) * centred).sum(1) / 2
    for a, d, x in zip(items.slope, items.intercept, pattern, strict=True):
        value = value + np.log(oracles.graded(1, d, theta @ a)[x] + 1e-300)
    return value - np.log(np.linalg.det(2 * np.pi * model.covariance)) / 2


@pytest.mark.slow
def test_cross_loadings_are_recovered(crossed):
    truth, fit = crossed
    slopes = fit.parameters().query("parameter == 'slope'")
    assert fit.converged and fit.n_parameters == 10 + 16 + 1
    assert (np.abs(slopes["estimate"] - CROSS[CROSS != 0]) < 3 * slopes["se"]).all()
    between = fit.latent().query("parameter == 'covariance'").iloc[0]
    assert abs(between["estimate"] - 0.4) < 3 * between["se"] < 0.12
    assert np.corrcoef(fit.score()["theta_T1"], truth.theta[:, 1])[0, 1] > 0.8


def test_likelihood_scores_and_plausible_values_match_brute_force(crossed):
    truth, fit = crossed
    rows, axis = truth.table.head(3), np.linspace(-7, 7, 141)
    theta = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    eap, mode, loglik = fit.score(rows), fit.score(rows, method="map"), fit.log_likelihood(rows)
    draws = fit.plausible_values(rows.loc[rows.index.repeat(1500)], draws=1).groupby(level=0)
    for row, pattern in rows.iterrows():
        joint = log_joint(fit.model, pattern, theta)
        posterior = np.exp(joint - logsumexp(joint))
        mean = posterior @ theta
        sd = np.sqrt(posterior @ (theta - mean) ** 2)
        assert loglik[row] == pytest.approx(logsumexp(joint) + 2 * np.log(0.1), abs=1e-5)
        assert_allclose(eap.loc[row], np.ravel([mean, sd], "F"), atol=1e-4)
        assert_allclose([draws.mean().loc[row], draws.std().loc[row]], [mean, sd], atol=0.05)
        best = minimize(lambda t, pattern=pattern: -log_joint(fit.model, pattern, t[None])[0], mean)
        assert_allclose(mode.loc[row, ["theta_T0", "theta_T1"]], best.x, atol=1e-4)


@pytest.mark.slow
def test_weighted_likelihood_scores_equal_those_of_each_factor_alone():
    slope = np.kron(np.eye(2), [[1.8], [1.5], [1.2], [1.4]])
    table = oracles.simulate_factors(600, slope, COVARIANCE, seed=2).table
    fit = jaxirt.fit(table, factors=members(slope))
    a, d = fit.model.items.slope[:4, 0], fit.model.items.intercept[:4]
    published = pd.DataFrame({"a": a, "b1": -d[:, 0] / a, "b2": -d[:, 1] / a}, table.columns[:4])
    alone = jaxirt.from_parameters(published)
    for method in ("ml", "wle"):
        both = fit.score(method=method)[["theta_T0", "se_T0"]]
        assert_allclose(both, alone.score(table, method=method), atol=2e-3)
    unanswered = fit.score(
        table.head(1).assign(q1=np.nan, q2=np.nan, q3=np.nan, q4=np.nan), method="ml"
    )
    assert unanswered["theta_T0"].isna().all() and unanswered["theta_T1"].notna().all()


@pytest.mark.slow
def test_sampled_points_reach_the_optimum_of_the_grid(crossed, monkeypatch):
    truth, exact = crossed
    monkeypatch.setattr(plans, "MAX_PRODUCT", 0)
    for algorithm in ("quasi-newton", "em"):
        fit = jaxirt.fit(truth.table, factors=members(CROSS), algorithm=algorithm)
        assert isinstance(fit.plan, plans.Sampling) and fit.converged
        assert fit.loglik == pytest.approx(exact.loglik, abs=0.3) and fit.integration_error > 0
        assert_allclose(fit.model.items.slope, exact.model.items.slope, atol=0.005)
    assert_allclose(fit.score(), exact.score(), atol=0.04)
    assert_allclose(fit.score(truth.table[::-1])[::-1], fit.score(), atol=1e-9)


@pytest.mark.slow
def test_three_exploratory_factors_are_recovered(explored):
    truth, fit = explored
    assert fit.converged and fit.n_parameters == 36 - 3 + 24
    expected = truth.slope / np.sqrt(1.702**2 + (truth.slope**2).sum(1, keepdims=True))
    for method in ("oblimin", "geomin", "promax"):
        rotated = fit.rotate(method)
        loadings = rotated.loadings().iloc[:, :3].to_numpy()
        order = np.abs(expected.T @ loadings).argmax(1)
        assert_allclose(loadings[:, order], expected, atol=0.08)
        assert_allclose(rotated.correlations(), 0.3 + 0.7 * np.eye(3), atol=0.08)
        assert_allclose(rotated.loadings()["communality"], fit.loadings()["communality"])
    assert rotated.loglik == pytest.approx(fit.loglik, abs=0.05)
    assert np.corrcoef(rotated.score().iloc[:, 2 * order[0]], truth.theta[:, 0])[0, 1] > 0.78


@pytest.mark.parametrize(("method", "gamma"), [("varimax", 1), ("quartimax", 0)])
def test_orthogonal_rotations_are_fixed_points_of_the_classical_iteration(explored, method, gamma):
    fit = explored[1]
    x = fit.loadings(method).iloc[:, :3].to_numpy()
    assert_allclose(
        orthogonal_procrustes(x, x**3 - gamma * x * (x**2).mean(0))[0], np.eye(3), atol=1e-5
    )
    assert_allclose(fit.rotate(method).correlations(), np.eye(3), atol=1e-12)
    assert method in rotation.METHODS


def test_a_rotation_is_a_name_or_a_fit(explored):
    with pytest.raises(ValueError, match="must be one of 'varimax'"):
        explored[1].rotate(np.eye(3).tolist())


@pytest.mark.slow
def test_anchors_fix_the_rotation(explored):
    truth, fit = explored
    rotated = fit.rotate("oblimin")
    kept = dataclasses.replace(rotated.coding.items[0], name="other")
    coding = dataclasses.replace(rotated.coding, items=(kept, *rotated.coding.items[1:]))
    again = jaxirt.fit(truth.table, factors=3, anchors=dataclasses.replace(rotated, coding=coding))
    assert again.converged and again.n_parameters == 5 + 9
    assert_allclose(again.model.items.slope[0], rotated.model.items.slope[0], atol=0.005)


@pytest.mark.slow
def test_factors_that_nobody_answered_together_are_named():
    slope = np.kron(np.eye(2), [[1.8], [1.5], [1.2], [1.4]])
    table = oracles.simulate_factors(600, slope, COVARIANCE, seed=2).table.astype(float)
    table.iloc[:300, :4] = table.iloc[300:, 4:] = np.nan
    with pytest.warns(jaxirt.FitWarning, match="singular.*'T0'"):
        assert not jaxirt.fit(table, factors=members(slope)).converged


@pytest.mark.slow
def test_everything_in_one_call():
    """Probit, two factors, two groups, mixed items, missing answers and a constraint."""
    slope = np.kron(np.eye(2), [[1.0], [1.0], [0.8], [1.2]])
    parts = [
        oracles.simulate_factors(2500, slope, covariance, mean=mean, seed=seed, probit=True).table
        for seed, mean, covariance in ((0, [0, 0], COVARIANCE), (1, [0.5, -0.3], 1.4 * COVARIANCE))
    ]
    table = pd.concat(parts, keys=["a", "b"], names=["site"]).clip(upper=[2, 2, 1, 2] * 2)
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.1).reset_index("site")
    fit = jaxirt.fit(
        jaxirt.Responses(table, group="site"),
        {"q3": "2pl", "q4": "gpcm"},
        link="probit",
        factors=members(slope),
        equal=[[("q1", "slope"), ("q2", "slope")]],
    )
    assert fit.converged and fit.n_parameters == 7 + 14 + 1 + 5
    second = fit.latent().query("group == 'b'")
    assert (np.abs(second["estimate"] - [0.5, -0.3, 1.4, 0.56, 1.4]) < 3 * second["se"]).all()
    found = fit.item_table().loc["a", "slope_T0"]
    assert found["q1"] == found["q2"] == pytest.approx(1, abs=0.1)
    assert "2 groups, 2 factors" in repr(fit) and np.isfinite(fit.score()).all().all()


def test_information_is_a_matrix(crossed):
    fit = crossed[1]
    a, d, theta = fit.model.items.slope[3], fit.model.items.intercept[3], np.array([0.3, -1.0])
    p = [oracles.graded(1, d, theta @ a + h) for h in (-1e-5, 0, 1e-5)]
    expected = (((p[2] - p[0]) / 2e-5) ** 2 / p[1]).sum() * np.outer(a, a)
    assert_allclose(fit.information([theta])["q4"], expected.reshape(1, 4))
    with pytest.raises(ValueError, match="one factor"):
        fit.scope()


def test_factors_that_are_one_are_named():
    slope = np.kron(np.eye(2), [[1.8], [1.5], [1.2], [1.4]])
    table = oracles.simulate(600, 8, 3, seed=0).table
    # Items that repeat each other's noise push the correlation past one.
    table["q5"] = table["q1"].where(np.arange(600) % 2 == 0, table["q5"])
    with pytest.warns(jaxirt.FitWarning, match="'T0', 'T1' are perfectly correlated"):
        assert not jaxirt.fit(table, factors=members(slope)).converged


def test_plausible_values_keep_the_factors_of_a_draw_together(crossed):
    _, fit = crossed
    names = [f"pv{draw}_{factor}" for draw in (1, 2) for factor in fit.factors.names]
    assert list(fit.plausible_values(draws=2)) == names


@pytest.mark.parametrize("option", [{"factors": {"F": [["q1", "q2"]]}}, {"invariant": [["q1"]]}])
def test_a_list_within_a_list_of_items_is_named(scale, option):
    with pytest.raises(ValueError, match="names no item"):
        jaxirt.fit(scale.table, **option)
