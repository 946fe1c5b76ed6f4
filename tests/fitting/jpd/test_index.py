import dataclasses
import itertools

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import optimize, special, stats

import jaxirt
from jaxirt.fitting.jpd.association import Ranked, association
from jaxirt.fitting.jpd.columns import Column
from jaxirt.fitting.jpd.directionality import codirectionality, objections
from jaxirt.fitting.jpd.orders import plan
from jaxirt.fitting.jpd.reading import read_sample
from jaxirt.fitting.jpd.simulation import draw

pytestmark = pytest.mark.filterwarnings("ignore:The density is not")


@pytest.fixture(scope="module")
def ratings(scale):
    return scale.table.iloc[:, :5]


@pytest.fixture
def refit(severity):
    return lambda table, **options: jaxirt.fit_jpd(table, families=severity.families, **options)


def test_gaussian_regressions_give_the_multivariate_normal_in_every_order(normal):
    fit = jaxirt.fit_jpd(normal, families="gaussian", penalty=0)
    z, sd = (normal - normal.mean()) / normal.std(), normal.std()
    expected = stats.multivariate_normal(cov=z.cov(ddof=0)).logpdf(z) - np.log(sd).sum()
    assert fit.converged
    assert_allclose(fit.score()["log_density"], expected, atol=1e-6)
    assert fit.score()["order_sd"].max() < 1e-6
    drawn = (fit.sample(20_000) - normal.mean()) / sd
    assert_allclose(
        [drawn.mean(), *drawn.cov().to_numpy()], [z.mean(), *z.cov().to_numpy()], atol=0.04
    )


def test_the_penalty_is_a_normal_prior_that_no_unit_changes(visits, severity, normal):
    def objective(b):
        eta = (2 * visits["harm"] - 1) * (b[0] + b[1] * visits["drugs"])
        return (b[1] / 2.5) ** 2 / 2 - special.log_expit(eta).sum()

    found = severity.regression("harm", ["drugs"])
    assert_allclose([found.intercept, *found.slopes], optimize.minimize(objective, [0, 0]).x, 1e-4)
    a, b = (jaxirt.fit_jpd(x).score()["log_density"] for x in (normal - 2e6, normal * 1e3 - 2e9))
    assert_allclose(a - b, 5 * np.log(1e3), atol=1e-4)


def test_the_index_spans_its_anchors_and_new_rows_share_them(visits, severity):
    scores = severity.score()
    assert severity.codirectional and severity.sign == -1 and "falls" in repr(severity)
    assert_allclose(scores["index"].agg(["min", "max"]), [0, 10])
    new = visits.iloc[[7, 3, 3], ::-1].assign(note="x")
    assert_frame_equal(severity.score(new), scores.iloc[[7, 3, 3]])
    assert_allclose(severity.score(visits.to_numpy()[:4]), scores[:4])
    extreme = severity.score(visits.max().to_dict() | {"visits": 10_000}).iloc[0]
    assert extreme["index"] == 10 and -np.inf < extreme["log_density"] < severity.anchors[1]
    with pytest.raises(ValueError, match="no column 'harm'"):
        severity.score(visits.drop(columns="harm"))
    with pytest.raises(ValueError, match="'harm' holds 2 in row 1"):
        severity.score(visits.assign(harm=2))
    with pytest.raises(ValueError, match="'stays' holds 99 in row 2, far from every fitted"):
        severity.score(visits[:2].assign(stays=[0, 99]))


@pytest.mark.parametrize("code", [-9, -999, 9999])
def test_a_missing_code_among_new_measurements_is_refused(normal, code, tmp_path):
    table = normal.assign(b=normal["b"] + 60)
    jaxirt.fit_jpd(table, families="gaussian", reverse=["b"]).save(tmp_path / "fit")
    fit = jaxirt.load(tmp_path / "fit")
    assert fit.score(table[:2].assign(b=[99, -1]))["log_density"].notna().all()
    with pytest.raises(ValueError, match=f"'b' holds {code} in row 2"):
        fit.score(table[:2].assign(b=[60, code]))


def test_a_mode_in_the_middle_gets_densities_and_no_index(ratings):
    middle = np.clip(np.random.default_rng(0).normal(size=(600, 6)) @ np.eye(6, 5, -1), -2, 2)
    middle = np.clip(np.round(middle * 0.7 + middle.mean(1, keepdims=True) + 2), 0, 4)
    with pytest.warns(jaxirt.FitWarning, match=r"Somers' D .* how rare .* jaxirt\.fit"):
        fit = jaxirt.fit_jpd(middle)
    assert set(fit.families.values()) == {"ordinal"} and not fit.codirectional
    assert fit.score()["index"].isna().all() and np.isfinite(fit.score()["log_density"]).all()
    forced = jaxirt.fit_jpd(middle, force_index=True)
    assert not forced.codirectional
    assert_allclose(forced.score()["index"].agg(["min", "max"]), [0, 10])


def test_incomplete_rows_keep_their_places(visits, refit):
    table = visits.assign(who=[f"p{n}" for n in range(900)]).astype({"stays": float})
    table.loc[2, "stays"], table.loc[5, "visits"] = np.nan, -99
    fit = refit(table, id="who", missing=[-99])
    scores = fit.score()
    assert list(scores.index) == list(table["who"]) and "2 unscored" in repr(fit)
    assert list(scores.index[scores.isna().all(axis=1)]) == ["p2", "p5"]
    assert_allclose(scores.dropna(), refit(visits.drop([2, 5])).score())
    assert_frame_equal(fit.score(table), scores)
    assert fit.score(table.iloc[[2]]).isna().all().all()


def test_frequencies_weights_reversal_and_words_change_nothing(visits, severity, refit):
    patterns = visits.value_counts().reset_index(name="n")
    words = visits.assign(harm=visits["harm"].map({0: "no", 1: "yes"}), drugs=1 - visits["drugs"])
    options = {"categories": {"harm": ["no", "yes"]}, "reverse": ["drugs"]}
    for fit, table in [
        (refit(patterns, frequency="n"), visits),
        (refit(jaxirt.Responses(visits.assign(w=7.0), weights="w")), visits),
        (refit(words, **options), words),
        (refit(jaxirt.Responses(words, **options)), jaxirt.Responses(words, **options)),
    ]:
        assert_allclose(fit.score(table), severity.score(), atol=1e-6)
        assert_frame_equal(fit.directionality(), severity.directionality())
    assert set(fit.sample(500)["harm"]) == {"no", "yes"}


def test_one_order_a_graph_and_sampled_orders(ratings):
    exact, names = jaxirt.fit_jpd(ratings), list(ratings)
    logliks = exact.conditionals().set_index(["response", "predictors"])["loglik"].to_dict()
    one = jaxirt.fit_jpd(ratings, orders=names[::-1])
    assert one.loglik == pytest.approx(
        sum(logliks[x, tuple(names[k + 1 :])] for k, x in enumerate(names))
    )
    graph = jaxirt.fit_jpd(ratings, orders={names[0]: names[1:3], names[1]: [names[4]]})
    patterns = np.array(list(itertools.product(range(4), repeat=5)))
    mass = np.exp(graph.score(patterns)["log_density"].to_numpy())
    assert mass.sum() == pytest.approx(1) and len(graph.conditionals()) == 5
    drawn = graph.sample(100_000, seed=1).to_numpy() @ 4 ** np.arange(4, -1, -1)
    assert stats.chisquare(np.bincount(drawn, minlength=1024), mass * 1e5).pvalue > 0.001
    sampled, truth = jaxirt.fit_jpd(ratings, orders=50).score(), exact.score()
    assert 0.5 < ((sampled["log_density"] - truth["log_density"]) / sampled["mc_error"]).std() < 1.6
    assert (sampled["order_sd"] / truth["order_sd"]).median() == pytest.approx(1, abs=0.15)


@pytest.mark.slow
def test_auto_goes_by_type_and_then_by_bic(visits):
    random = np.random.default_rng(1)
    extra = {"emergency": random.poisson(0.3, 900), "stays": random.negative_binomial(1, 0.2, 900)}
    fit = jaxirt.fit_jpd(visits.assign(**extra), families={"visits": "negbin"})
    assert list(fit.families.values()) == ["negbin", "poisson", "negbin"] + ["bernoulli"] * 3
    tried = fit.family_comparison().loc["stays"]
    assert (
        tried["converged"].all() and tried["chosen"].idxmax() == tried["bic"].idxmin() == "negbin"
    )
    assert "BIC" in repr(fit) and len(tried) == 5
    assert_allclose(tried["delta_bic"], tried["bic"] - tried.loc["negbin", "bic"])


def test_the_bootstrap_equals_refits_on_resampled_rows(visits, severity, refit):
    counts = np.random.default_rng(0).multinomial(900, np.ones(900) / 900, 3).T
    refits = [
        refit(visits.assign(n=n), frequency="n").score(visits)["log_density"] for n in counts.T
    ]
    # A refit takes the penalty's units from its own rows, and the bootstrap keeps the original's.
    assert_allclose(severity.bootstrap(counts=counts)["se"], np.std(refits, 0, ddof=1), atol=0.01)
    errors = severity.bootstrap(4, seed=1)
    assert_frame_equal(errors[:9], severity.bootstrap(4, seed=1, data=visits[:9]))
    assert_allclose(errors["index_se"], errors["se"] * 10 / np.ptp(severity.anchors))


def test_a_level_that_a_resample_lacks_stays_possible(ratings):
    table = ratings.copy()
    table.iloc[0, 0] = 4
    assert jaxirt.fit_jpd(table).bootstrap(8)["se"].between(1e-4, 3).all()


def test_a_saved_model_scores_alike_and_holds_nobody(tmp_path, visits, severity, refit):
    severity.save(tmp_path / "a")
    loaded = jaxirt.load(tmp_path / "a")
    assert_frame_equal(loaded.score(visits), severity.score(visits), check_exact=True)
    assert_frame_equal(loaded.conditionals(), severity.conditionals())
    assert_frame_equal(loaded.unidirectionality(), severity.unidirectionality())
    assert repr(loaded) == repr(severity)
    assert_frame_equal(loaded.sample(10, seed=3), severity.sample(5000, seed=3)[:10])
    with pytest.raises(ValueError, match="holds no data"):
        loaded.score()
    refit(pd.concat([visits] * 10)).save(tmp_path / "b")
    assert (tmp_path / "b").stat().st_size < 1.05 * (tmp_path / "a").stat().st_size


@pytest.mark.parametrize(
    ("family", "extra", "mean", "variance"),
    [
        ("gamma", [np.sinh(np.log(2)) ** 2], 3, 18),
        ("pig", [2], 3, 21),
        ("negbin", [2], 3, 21),
        ("zip", [1], 1.5, 3.75),
        ("zinb", [2, 1], 1.5, 12.75),
    ],
)
def test_draws_have_their_familys_moments(family, extra, mean, variance):
    extra = np.tile(np.arcsinh(np.sqrt(extra)), (200_000, 1))
    column, random = Column("y", family=family, link="log"), np.random.default_rng(0)
    y = draw(column, np.full(200_000, np.log(3)), extra, random)
    assert_allclose([y.mean(), y.var()], [mean, variance], rtol=0.04)


@given(st.integers(0, 1000), st.integers(2, 40), st.integers(2, 40))
def test_weighted_rank_measures_equal_scipys_on_repeated_rows(seed, n_a, n_b):
    random = np.random.default_rng(seed)
    a, b, n = (
        random.integers(n_a, size=50),
        random.integers(n_b, size=50),
        random.integers(1, 4, 50),
    )
    found, both = association(Ranked.of(a, n), Ranked.of(b, n), n), (a.repeat(n), b.repeat(n))
    expected = [f(*both).statistic for f in (stats.spearmanr, stats.kendalltau, stats.somersd)]
    assert_allclose(list(found.values()), expected, atol=1e-12)


def test_pairs_with_binaries_get_their_own_measures(visits, severity):
    pairs = severity.unidirectionality()
    ranks = visits["visits"].rank().groupby(visits["harm"]).mean()
    assert pairs.loc[("visits", "harm"), "rank_biserial"] == pytest.approx(np.diff(ranks)[0] / 450)
    rho, limits = pairs.loc[("harm", "drugs"), "tetrachoric"], visits[["harm", "drugs"]].mean()
    both = stats.multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf(stats.norm.ppf(limits))
    assert both == pytest.approx((visits["harm"] & visits["drugs"]).mean(), abs=1e-4)
    assert_array_equal(pairs[["tetrachoric", "rank_biserial"]].count(), [3, 9])


def test_separation_is_finite_and_named(visits, refit):
    table = visits.assign(harm=visits["visits"] > 5)
    assert refit(table).converged
    with pytest.warns(jaxirt.FitWarning, match="separated by") as caught:
        fit = refit(table, penalty=0)
    assert any("'harm' is separated by 'visits'" in str(x.message) for x in caught)
    assert not fit.converged and np.isfinite(fit.score()["log_density"]).all()


def test_a_duplicated_column_is_named(visits, refit, normal):
    with pytest.warns(jaxirt.FitWarning, match="'harm', 'drugs' determine"):
        fit = refit(visits.assign(drugs=visits["harm"]))
    assert fit.converged and np.isfinite(fit.score()["log_density"]).all()
    with pytest.raises(ValueError, match="'a', 'e' determine"):
        jaxirt.fit_jpd(normal.assign(e=2 * normal["a"]))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"stays": 3}, {}, "'stays' never varies"),
        ({"stays": np.nan}, {}, "'stays' never varies, or is empty"),
        ({"stays": "many"}, {}, "'stays' holds 'many' in row 1"),
        ({"stays": [[0], [1]] * 450}, {}, "'stays' holds lists"),
        ({"stays": np.inf}, {}, "'stays' holds inf in row 1"),
        ({"stays": np.arange(900)}, {}, "'stays' looks like an id"),
        ({"stays": np.arange(900) % 30 - 1}, {}, "'stays' holds -1"),
        ({"stays": [0, 1, 2, 99] * 225}, {}, "'stays' holds 99"),
        ({"stays": [*range(28), -98, -99] * 30}, {}, "'stays' holds -99, -98"),
        ({"stays": [*range(28), 998, 999] * 30}, {}, "'stays' holds 998, 999"),
        ({"stays": [*range(28), 888, 999] * 30}, {}, "'stays' holds 888, 999"),
        ({"stays": [*range(28), -1, -2] * 30}, {}, "'stays' holds -2, -1"),
        ({"stays": [*range(29), 9999] * 30}, {"families": {"stays": "pig"}}, "'stays' holds 9999"),
        ({"stays": [0] * 895 + [1, 1, 2, 98, 99]}, {}, "'stays' holds 98, 99"),
        ({"stays": [-999, *np.linspace(-3, 3, 899)]}, {}, "'stays' holds -999"),
        ({}, {"unordered": ["stays"]}, "ordered, and 'stays'"),
        ({}, {"families": pd.Series({"stays": "gamma"})}, "'stays' holds 0"),
        ({}, {"penalty": None}, "penalty"),
        ({"stays": [0, 1, -2] * 300}, {"families": "pig"}, "'stays' holds -2 in row 3"),
        ({}, {"families": {"stays": "gamma"}}, r"'stays' holds 0 in row \d+.*shift="),
        ({}, {"families": "bernoulli"}, "'visits' has .* at most 2"),
        ({}, {"families": "weibull"}, "no family 'weibull'"),
        ({}, {"families": {"age": "pig"}}, "no column: 'age'"),
        ({}, {"families": "pig", "link": "identity"}, "does not suit 'visits'"),
        ({}, {"shift": 1}, "does not suit"),
        ({}, {"orders": ["visits"]}, "each of"),
        ({}, {"orders": {"harm": ["drugs"], "drugs": ["harm"]}}, "cycle"),
        ({}, {"penalty": -1}, "penalty"),
        ({f"x{k}": 1 for k in range(9)}, {"orders": "all"}, "limit is 14"),
        ({f"x{k}": 1 for k in range(59)}, {}, "at most 64"),
    ],
)
def test_bad_input_is_named(visits, change, options, message):
    with pytest.raises(ValueError, match=message):
        jaxirt.fit_jpd(visits.assign(**change), **options)


def test_a_shift_is_added_to_gamma_columns(ratings):
    shifted = jaxirt.fit_jpd(ratings, families="gamma", shift=0.5)
    moved = jaxirt.fit_jpd(ratings + 0.5, families="gamma")
    assert_allclose(shifted.score(ratings), moved.score())
    assert_allclose(shifted.sample(500), moved.sample(500) - 0.5)
    found, expected = (
        fit.regression(ratings.columns[0], ratings.columns[1:], family="ordinal").loglik
        for fit in (
            jaxirt.fit_jpd(ratings + 1, families="gamma", shift=0.1),
            jaxirt.fit_jpd(ratings),
        )
    )
    assert found == pytest.approx(expected)


def test_a_log_link_does_not_run_away_in_simulation(ratings):
    drawn = jaxirt.fit_jpd(ratings + 1, families="gamma").sample(50_000)
    assert drawn.max().max() < 10 * (ratings + 1).max().max()
    assert_allclose(drawn.mean(), ratings.mean() + 1, rtol=0.05)


def test_an_option_that_nobody_chose_is_named(ratings):
    table = ratings.assign(q2=ratings["q2"].replace(1, 0), q3=ratings["q3"].clip(upper=2))
    with pytest.warns(jaxirt.FitWarning, match=r"model: 1 of 'q2'; 3 of 'q3'\.$"):
        jaxirt.fit_jpd(table, categories={"q3": range(4)}, reverse=["q2", "q3"])


def test_a_reversed_measurement_keeps_nobodys_value(ratings):
    income = np.linspace(0, 89_444.47, len(ratings))
    fit = jaxirt.fit_jpd(ratings.assign(income=income), reverse=["income"])
    assert fit.columns[-1].mirror == 90_000


def test_a_reversed_count_keeps_its_zeros(ratings):
    days = np.where(np.arange(len(ratings)) % 4, 0, np.arange(len(ratings)) % 366)
    sample = read_sample(ratings.assign(x=365 - days), {"reverse": ["x"]})[1]
    assert_array_equal(sample.values[:, -1], days)


def test_a_reversed_measurement_stays_positive():
    x = np.r_[0.3, np.linspace(2, 99, 200), [100] * 6]
    assert read_sample({"a": x, "x": x}, {"reverse": ["x"]})[1].values.min(0).tolist() == [0.3, 1]
    x = np.r_[7, np.linspace(40, 499, 200).round(), [500] * 6]
    assert read_sample({"a": x, "x": x}, {"reverse": ["x"]})[1].values.min(0).tolist() == [7, 10]


def test_reversed_decimals_come_back_as_they_were():
    x = np.resize([0.1, 0.2, 0.3, 0.7], 40)
    (_, column), sample = read_sample({"a": x, "x": x}, {"reverse": ["x"]})
    column = dataclasses.replace(
        column, family="ordinal", levels=(*np.unique(sample.values[:, 1]),)
    )
    assert column.used_codes() == [0.1, 0.2, 0.3, 0.7]
    assert_array_equal(column.decode(sample.values[:, 1]), x)


def test_reversed_fractions_are_simulated_in_their_own_codes(ratings):
    codes = [0.1, 0.2, 0.3, 0.7]
    fit = jaxirt.fit_jpd(ratings.map(codes.__getitem__), categories=codes, reverse=["q1"])
    assert set(fit.sample(1000)["q1"]) == set(codes)


def test_a_file_is_read_as_the_fitted_table_was(tmp_path, visits, refit):
    table = visits.assign(who=[f"{n:04}" for n in range(900)])
    table.loc[3, "harm"] = 8
    fit = refit(table, id="who", missing=[8])
    table.to_csv(tmp_path / "new.csv", sep=";", index=False)
    assert_frame_equal(fit.score(tmp_path / "new.csv"), fit.score())
    # The model knows its own code for no answer, and has no use for the other column.
    labels = {name: {8: "Refused"} for name in ("harm", "other")}
    pyreadstat.write_sav(table.assign(other=8), tmp_path / "new.sav", variable_value_labels=labels)
    assert_frame_equal(fit.score(tmp_path / "new.sav"), fit.score())


def test_orders_are_sampled_past_twelve_columns():
    assert plan(None, range(12), 0).masks.shape == (12, 2048, 12)
    masks, orders = plan(None, range(13), 0)
    assert len(np.unique(orders, axis=0)) == 100
    for k, j in enumerate(orders[7]):
        assert set(np.flatnonzero(masks[j, 7])) == set(orders[7, :k])


def test_an_indicator_that_runs_the_other_way_is_named(visits, refit):
    with pytest.warns(jaxirt.FitWarning, match="'harm' may belong in reverse="):
        assert not refit(visits.assign(harm=1 - visits["harm"])).codirectional


def test_a_corner_without_a_density_withholds_the_index():
    rows, corners = np.arange(8.0).reshape(4, 2), np.array([np.nan, -6])
    _, evidence = codirectionality(pd.Index(["a", "b"]), rows, np.ones(4), -rows[:, 0], corners)
    (reason,) = objections(evidence)
    assert "all-lowest pattern has no density" in reason


def test_a_fit_is_compared_by_its_index_or_else_its_density(visits, severity, refit):
    with pytest.warns(jaxirt.FitWarning, match="'none' has no index"):
        scores = {"index": severity, "none": refit(visits.assign(harm=1 - visits["harm"]))}
        found = jaxirt.compare_scores(scores, visits)
    assert_allclose(found.scores["index"], severity.score()["index"])
    assert_allclose(found.scores["none"], scores["none"].score(visits)["log_density"])
    assert_allclose(found.spearman["index"][2:], severity.directionality()["spearman"])
