"""Priors, weights, EM, and estimates that are no proper maximum."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit

import jaxirt
from tests import oracles


@pytest.mark.slow
def test_the_four_parameter_model_is_recovered():
    random = np.random.default_rng(0)
    a, d = random.uniform(1.8, 3, 15), random.normal(0, 1.2, 15)
    g, c = random.uniform(0.1, 0.25, 15), random.uniform(0.85, 0.95, 15)
    p = g + (c - g) * expit(a * random.normal(size=(20_000, 1)) + d)
    fit = jaxirt.fit(random.random(p.shape) < p, "4pl")
    found = fit.parameters(confidence=0.95).query("parameter != 'difficulty'")
    truth = np.column_stack([a, d, g, c]).ravel()
    assert fit.converged and (np.abs(found["estimate"] - truth) < 4 * found["se"]).all()
    assert ((found["lower"] < truth) & (truth < found["upper"])).mean() > 0.85
    table = fit.item_table()
    prior = stats.beta.logpdf(table["guessing"], 5, 17) + stats.beta.logpdf(table["ceiling"], 18, 2)
    assert fit.log_prior == pytest.approx(prior.sum())


def test_priors_on_slopes_and_intercepts(scale, graded):
    priors = {"slope": jaxirt.LogNormal(0, 0.1), ("q2", "intercept"): jaxirt.Normal(0, 0.5)}
    fit = jaxirt.fit(scale.table, priors=priors)
    slope, intercept = fit.model.items.slope, fit.model.items.intercept
    expected = (
        stats.lognorm.logpdf(slope, 0.1).sum() + stats.norm.logpdf(intercept[1], 0, 0.5).sum()
    )
    assert fit.converged and fit.log_prior == pytest.approx(expected)
    assert fit.loglik == pytest.approx(fit.log_likelihood().sum(), abs=1e-4)
    assert (slope < graded.model.items.slope).all()


def test_a_prior_of_positive_slopes_does_not_hide_a_reversed_item(scale):
    table = scale.table.assign(q3=scale.table["q3"].max() - scale.table["q3"])
    with pytest.warns(jaxirt.FitWarning, match="Negative slope for 'q3'\\."):
        jaxirt.fit(table, priors={"slope": jaxirt.LogNormal(0, 0.5)})


@pytest.mark.slow
def test_reversed_items_are_named_when_they_outnumber_the_anchors(scale):
    table, turned = scale.table.copy(), [f"q{j}" for j in range(1, 7)]
    table[turned] = 3 - table[turned]
    anchors, prior = jaxirt.fit(table.drop(columns=turned)), jaxirt.LogNormal(0, 0.5)
    with pytest.warns(jaxirt.FitWarning, match=f"Negative slope for {str(turned)[1:-1]}\\."):
        jaxirt.fit(table, anchors=anchors, priors={"slope": prior})


def guessed(seed):
    """500 people answer 20 ordinary items of the 3PL."""
    random = np.random.default_rng(seed)
    a, b = random.lognormal(0.2, 0.25, 20), random.normal(size=20)
    return 1 * (
        random.random((500, 20)) < 0.2 + 0.8 * expit(a * (random.normal(size=(500, 1)) - b))
    )


@pytest.mark.slow
def test_the_default_prior_on_slopes_acts_only_beyond_four():
    stack = np.stack([guessed(seed) for seed in range(24, 48)])
    with pytest.warns(jaxirt.FitWarning, match="not converge"):
        free = jaxirt.fit_many(stack, "3pl", priors={"slope": None})
    held = jaxirt.fit_many(stack, "3pl")
    assert held.converged.all() and not free.converged.all()
    slopes = free.parameters().query("parameter == 'slope'").groupby("replication")["estimate"]
    ordinary = np.flatnonzero(slopes.max() < 4)
    assert len(ordinary) > 12
    assert_allclose(np.array(held.loglik)[ordinary], np.array(free.loglik)[ordinary], atol=0.005)


@pytest.mark.slow
def test_a_slope_that_would_run_away_rests_at_the_mode_of_its_posterior():
    x = guessed(31)
    with pytest.warns(jaxirt.FitWarning, match="grows without bound"):
        jaxirt.fit(x, "3pl", priors={"slope": None})
    fit, theta = jaxirt.fit(x, "3pl"), np.linspace(-7, 7, 701)

    def log_posterior(values):
        a, d, g = values.reshape(3, -1, 1)
        p = g + (1 - g) * expit(a * theta + d)
        each = np.exp(x @ np.log(p) + (1 - x) @ np.log1p(-p)) @ stats.norm.pdf(theta) * 0.02
        tails = ((a - 4).clip(min=0) / 2) ** 2 / 2
        return np.log(each).sum() + (stats.beta.logpdf(g, 5, 17) - tails).sum()

    found = fit.item_table("intercept")[["slope", "intercept", "guessing"]].to_numpy().T.ravel()
    assert fit.converged and 4 < found[:20].max() < 6
    assert fit.loglik + fit.log_prior == pytest.approx(log_posterior(found), abs=0.005)
    assert_allclose(optimize.approx_fprime(found, log_posterior, 1e-7), 0, atol=0.05)


@pytest.mark.slow
def test_the_default_prior_on_slopes_follows_the_unit_of_the_trait():
    x = guessed(31)
    plain, small = jaxirt.fit(x, "3pl"), jaxirt.fit(x, "3pl", fixed={("F1", "variance"): 0.04})
    assert_allclose(small.model.items.slope / 5, plain.model.items.slope, rtol=0.01)
    anchors = (jaxirt.fit(x[:, :10], "3pl", fixed={("F1", "variance"): v}) for v in (1, 0.04))
    plain, small = (jaxirt.fit(x, "3pl", anchors=own) for own in anchors)
    assert_allclose(small.model.items.slope / 5, plain.model.items.slope, rtol=0.01)


@pytest.mark.slow
def test_the_default_prior_on_slopes_is_the_same_for_every_replication():
    x, other = guessed(31), guessed(30)
    anchors = jaxirt.fit(x[:, :10], "3pl")
    alone = jaxirt.fit(x, "3pl", anchors=anchors)
    many = jaxirt.fit_many(np.stack([other, x]), "3pl", anchors=anchors)
    assert alone.converged and np.array(many.loglik)[1] == pytest.approx(alone.loglik, abs=0.005)
    slopes = many.parameters().query("parameter == 'slope' and replication == 1")["estimate"]
    assert slopes.max() == pytest.approx(alone.model.items.slope.max(), rel=0.01)


def test_the_default_prior_on_slopes_stays_when_guessing_is_fixed():
    fit = jaxirt.fit(guessed(9), "3pl", fixed={(None, "guessing"): 0.25})
    assert fit.converged and 4 < fit.model.items.slope.max() < 6


@pytest.mark.slow
def test_a_steep_slope_does_not_run_away_between_the_nodes():
    random = np.random.default_rng(3)
    a, theta = random.uniform(0.9, 1.8, 9), random.normal(size=(810, 1))
    b = np.linspace(-1, 1.3, 3) + random.normal(0, 0.4, (9, 1))
    x = ((a * theta + random.logistic(size=(810, 9)))[..., None] > a[:, None] * b).sum(-1)
    x[:, 1] = np.where(random.random(810) < 0.8, x[:, 0], x[:, 1])
    fit, many = jaxirt.fit(x), jaxirt.fit_many(x[None])
    # SciPy's optimiser finds this maximum on 1,401 nodes.
    assert fit.converged and many.converged.all()
    assert_allclose([fit.loglik, *many.loglik], -8870.24, atol=0.015)


def test_a_repeated_item_with_guessing_is_named():
    x = guessed(0)
    x[:, 1] = x[:, 0]
    with pytest.warns(jaxirt.FitWarning, match="'item1', 'item2' is so steep"):
        jaxirt.fit(x, "3pl")


@pytest.mark.slow
def test_guessing_without_a_prior_is_named_at_its_bound(awkward):
    data = jaxirt.read(awkward / "weak_3pl.csv")
    with pytest.warns(jaxirt.FitWarning, match=r"not converged: .*'q\d+'"):
        fit = jaxirt.fit(data, "3pl", priors=None)
    assert not fit.converged and fit.loglik >= -2363.118
    with pytest.warns(jaxirt.FitWarning, match="standard errors are missing"):
        assert fit.parameters()["se"].isna().any()
    default = jaxirt.fit(data, "3pl", priors={})
    assert default.converged
    with pytest.raises(ValueError, match="on its bound"):
        default.wald_test(fixed={("q1", "guessing"): 0})
    plain = jaxirt.fit(data, "3pl", fixed={(None, "guessing"): 0})
    assert plain.converged and plain.loglik == pytest.approx(-2363.118, abs=0.01)


def test_a_singular_information_matrix_names_its_items():
    """Two related items and one unrelated: only the product of the two slopes is determined."""
    pairs = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "n": [150, 100, 100, 150]})
    data = jaxirt.Responses(pd.concat([pairs.assign(c=0), pairs.assign(c=1)]), frequency="n")
    with pytest.warns(jaxirt.FitWarning, match="singular.*'a', 'b'"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Negative slope")
        fit = jaxirt.fit(data)
    assert not fit.converged


def test_a_variance_of_zero_is_named():
    answers = np.random.default_rng(1).permuted(np.tile([0, 0, 1, 1, 1], (500, 1)), axis=1)
    with pytest.warns(jaxirt.FitWarning) as caught:
        assert not jaxirt.fit(answers, "rasch").converged
    assert "variance of 'F1' falls to zero" in str(caught[0].message)


@pytest.mark.parametrize("model", ["graded", "pcm", "two factors"])
@pytest.mark.slow
def test_em_reaches_the_same_optimum(scale, model):
    names = list(scale.table)
    options = {"model": model}
    table = scale.table
    if model == "two factors":
        slope = np.kron(np.eye(2), [[1.8], [1.5], [1.2], [1.4]])
        table = oracles.simulate_factors(600, slope, [[1, 0.4], [0.4, 1]], seed=2).table
        options = {"factors": {"T0": names[:4], "T1": names[4:8]}}
    newton, em = (jaxirt.fit(table, **options, algorithm=x) for x in ("quasi-newton", "em"))
    assert em.converged and em.loglik == pytest.approx(newton.loglik, abs=1e-4)
    assert em.estimate.passes > newton.estimate.passes
    assert_allclose(em.estimate.u, newton.estimate.u, atol=1e-3)


def test_sampling_weights_give_the_sandwich(awkward):
    table = pd.read_csv(awkward / "weights.csv")
    fit, tenfold = (
        jaxirt.fit(jaxirt.Responses(table.assign(w=k * table["w"]), weights="w")) for k in (1, 10)
    )
    pd.testing.assert_frame_equal(fit.parameters(), tenfold.parameters(), atol=1e-8)
    assert_allclose(fit.model.items.slope[:2, 0], [1.009, 1.239], atol=0.005)

    theta, prior = np.polynomial.hermite_e.hermegauss(61)
    answers, w = table.drop(columns="w").fillna(-1).to_numpy(int), table["w"].to_numpy()

    def logliks(x):
        p = [np.vstack([oracles.graded(a, d, theta), np.ones(61)]) for a, *d in x.reshape(8, 5)]
        return np.log(np.array(p)[np.arange(8), answers].prod(1) @ prior)

    found = fit.parameters().query("parameter != 'difficulty'")
    x = found["estimate"].to_numpy()
    scores = w[:, None] * oracles.jacobian(logliks, x)
    bread = np.linalg.inv(
        oracles.jacobian(lambda x: w @ oracles.jacobian(logliks, x, 1e-4), x, 1e-4)
    )
    assert_allclose(found["se"], np.sqrt(np.diag(bread @ scores.T @ scores @ bread)), rtol=1e-3)
    with pytest.raises(ValueError, match="sampling weights"):
        jaxirt.likelihood_ratio_test(fit, tenfold)


def test_a_form_too_short_to_determine_its_items_has_not_converged():
    table = oracles.simulate(1200, 9, 2, seed=1).table.astype(float)
    table.iloc[:800, 7:], table.iloc[800:, :7] = np.nan, np.nan
    with pytest.warns(jaxirt.FitWarning, match="do not determine 'q8', 'q9'"):
        assert not jaxirt.fit(table).converged
