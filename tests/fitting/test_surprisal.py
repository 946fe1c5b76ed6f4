import contextlib
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import peak_prominences
from scipy.special import expit, softmax
from scipy.stats import norm, spearmanr

import jaxirt
from tests import oracles


@pytest.fixture(scope="module")
def wavy():
    """Eight graded items, and one whose top option peaks in the middle of the trait."""
    truth = oracles.simulate(4000, 9, 4, seed=3, slopes=(1.8, 2.6))
    answers = oracles.draw(wave(truth.theta), np.random.default_rng(9))
    return jaxirt.fit_surprisal(truth.table.assign(q9=answers))


def wave(theta):
    return softmax([-theta, 0 * theta, 0.8 * theta, 1 - theta**2], axis=0)


@pytest.fixture(scope="module")
def cycled(scale):
    return jaxirt.fit_surprisal(scale.table, method="cycle")


@pytest.fixture(scope="module")
def quant(reference):
    key = pd.read_csv(reference / "surprisal" / "quant13b_key.csv", index_col="item")["key"]
    return jaxirt.read(reference / "surprisal" / "quant13b_data.csv", missing=[5], key=key)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.slow
def test_the_default_loses_nothing_on_graded_data(seed):
    truth = oracles.simulate(810, 9, 4, seed=seed)
    index = jaxirt.fit_surprisal(truth.table).score()["index"]
    assert spearmanr(index, truth.theta)[0] >= spearmanr(truth.table.sum(axis=1), truth.theta)[0]
    held_out = jaxirt.cross_validate(truth.table)["loglik"]
    assert held_out["surprisal"] > held_out["graded"] - 0.02


@pytest.mark.slow
def test_the_default_beats_the_graded_model_on_bfi(reference):
    held_out = jaxirt.cross_validate(jaxirt.read(reference / "surprisal" / "bfiN_data.csv"))
    assert held_out.loc["graded", "difference"] < -0.03


@pytest.mark.slow
def test_scope_is_recovered():
    truth, theta = oracles.simulate(10_000, 9, 4, seed=0), np.linspace(*norm.ppf([0.05, 0.95]), 999)
    curve = np.vstack([oracles.graded(*item, theta) for item in zip(*truth[2:], strict=True)])
    true_scope = np.linalg.norm(np.diff(np.log2(curve)), axis=0).sum()
    assert jaxirt.fit_surprisal(truth.table).scope(interval=(5, 95)) == pytest.approx(
        true_scope, rel=0.05
    )


def test_a_curve_that_the_graded_model_cannot_follow_is_recovered_within_its_bands(wavy):
    index = np.arange(5, 96, 5)
    truth = wave(norm.ppf(index / 100)).T
    assert np.abs(wavy.probability(index)["q9"] - truth).max().max() < 0.05
    with warnings.catch_warnings(action="ignore", category=jaxirt.FitWarning):
        assert np.abs(jaxirt.fit(wavy.data).probability(index)["q9"] - truth).max().max() > 0.2
    bands = wavy.bands(index).xs("q9", level="item")
    inside = (bands["probability_lower"] < truth.ravel()) & (
        truth.ravel() < bands["probability_upper"]
    )
    assert inside.mean() > 0.85
    assert (bands["probability_upper"] - bands["probability_lower"]).mean() < 0.07
    assert_allclose(4.0 ** -bands["surprisal_upper"], bands["probability_lower"])


def test_a_pair_of_similar_items_does_not_bend_until_its_slopes_run_away():
    table = oracles.simulate(810, 9, 4, seed=0, slopes=(0.9, 1.8)).table
    table["q2"] = table["q1"].where(np.random.default_rng(0).random(810) < 0.72, table["q2"])
    curves = jaxirt.fit_surprisal(table)
    assert curves.converged and curves.loglik > jaxirt.fit(table).loglik
    assert curves.model.items.base.slope.max() < 6


def test_the_penalty_governs_the_degrees_of_freedom(scale, graded, wavy):
    stiff, loose = (jaxirt.fit_surprisal(scale.table, penalty=x) for x in (1e9, 1.0))
    assert stiff.n_parameters == pytest.approx(graded.n_parameters, abs=0.01)
    assert stiff.loglik == pytest.approx(graded.loglik, abs=0.01)
    assert loose.n_parameters > 60 and loose.loglik > stiff.loglik + 10
    assert loose.log_likelihood().sum() == pytest.approx(loose.loglik, abs=0.01)
    assert wavy.penalty.idxmin() == "q9" and wavy.edf.drop("q9").median() < 5 < wavy.edf["q9"]


def test_bands_of_a_binary_item_follow_the_delta_method():
    fit = jaxirt.fit(jaxirt.Responses(oracles.lsat7(), frequency="n"))
    _, intercept = fit.parameters().iloc[:2].itertuples()
    band = fit.bands([50]).loc[(50, "a", 1), ["probability_lower", "probability_upper"]]
    assert_allclose(
        band, expit(intercept.estimate + np.array([-1.959964, 1.959964]) * intercept.se)
    )


@pytest.mark.parametrize("which", ["wavy", "cycled", "graded"])
def test_scores_are_global_minima_with_consistent_columns(which, request):
    fit = request.getfixturevalue(which)
    data, index = fit.data.take(np.arange(300)), np.linspace(0, 100, 2001)
    scores, curves = fit.score(data, method="index"), fit.person_curves(data, index=index)
    assert (scores["surprisal"] <= curves.min(axis=1) + 1e-7).all()
    chosen = fit.surprisal(scores["index"], base="e").to_numpy().reshape(300, 9, 4)
    at_index = np.take_along_axis(chosen, data.answers.T[..., None], axis=2).sum((1, 2))
    assert_allclose(scores["surprisal"], at_index, atol=1e-6)
    expected = fit.probability(scores["index"]).to_numpy() @ np.tile(np.arange(4), 9)
    assert_allclose(scores["expected_score"], expected, atol=1e-3)
    weights, gaps = softmax(-curves.to_numpy(), axis=1), index - scores[["index"]].to_numpy()
    assert_allclose(scores["se"], np.sqrt((weights * gaps**2).sum(1)), atol=0.1)
    assert scores["arc_length"].between(0, fit.scope() + 1e-9).all()
    assert scores.sort_values("index")["arc_length"].is_monotonic_increasing


def test_extreme_patterns_lie_on_the_boundaries(graded):
    scores = graded.score(np.repeat([[0], [3]], 9, axis=1), method="index")
    assert scores["index"].tolist() == [0, 100] and (scores["se"] > 0).all()


@pytest.mark.slow
def test_the_screen_lists_each_minimum(scale):
    fit = jaxirt.fit_surprisal(scale.table, method="cycle", n_basis=7, order=5)
    minima, scores, index = fit.minima(), fit.score(), np.linspace(0, 100, 4001)
    assert len(minima) > 20
    assert (minima.groupby("row").size() == scores["n_minima"][scores["n_minima"] > 1]).all()
    for row in minima["row"].unique()[:20]:
        curve, listed = (
            fit.person_curves(scale.table.loc[[row]], index=index).iloc[0],
            minima.loc[row],
        )
        assert_allclose(np.interp(listed["index"], index, curve), listed["surprisal"], atol=1e-3)
        # Walls stand for the ends of the index, past which F cannot escape.
        peaks = np.pad(-curve.to_numpy(), 1, constant_values=-1e6)
        at = 1 + int(listed["index"].iloc[1] * 40 + 0.5)
        at += peaks[at - 1 : at + 2].argmax() - 1
        assert listed["depth"].iloc[1] == pytest.approx(
            peak_prominences(peaks, [at])[0][0], abs=0.02
        )


def test_nobody_to_screen(graded):
    assert graded.minima().empty


def test_the_cycle_is_seeded_and_traced(scale, cycled):
    again, other = (jaxirt.fit_surprisal(scale.table, method="cycle", seed=s) for s in (0, 1))
    assert again.trace.equals(cycled.trace) and not other.trace.equals(cycled.trace)
    assert cycled.converged and len(cycled.trace) == 10 and "10 cycles" in repr(cycled)
    last = cycled.trace.iloc[-1]
    assert last["mean_surprisal"] == pytest.approx(cycled.score()["surprisal"].mean(), abs=1e-4)
    assert last["scope"] == pytest.approx(cycled.scope(), rel=1e-3)
    assert spearmanr(cycled.score()["index"], scale.theta)[0] > 0.9
    markers = cycled.markers([25, 50, 75])["index"]
    assert_allclose(markers, cycled.score()["index"].quantile([0.25, 0.5, 0.75]), atol=2)


def test_the_first_bins_are_those_of_the_start(scale):
    start = np.random.default_rng(0).uniform(0, 100, 810)
    bins = jaxirt.fit_surprisal(scale.table, method="cycle", cycles=1, start=start).bins()
    expected = pd.crosstab(scale.table["q2"], pd.cut(start, np.linspace(0, 100, 17)))
    assert_allclose(bins.query("item == 'q2'")["count"], expected.to_numpy().ravel())


def test_a_heavy_penalty_straightens_the_cycles_logits(scale):
    fit = jaxirt.fit_surprisal(scale.table, method="cycle", penalty=1e5)
    curves = fit.surprisal([0, 30, 60, 90])["q1"]
    assert_allclose(np.diff(curves[3] - curves[0], 2), 0, atol=1e-3)


@pytest.mark.parametrize("name", ["bfiN", "quant13b"])
@pytest.mark.slow
def test_ten_cycles_end_near_testgardeners(reference, quant, name):
    folder = reference / "surprisal"
    data = quant if name == "quant13b" else jaxirt.read(folder / "bfiN_data.csv")
    theirs = json.loads((folder / f"{name}_k4.json").read_text())["trace"]["meanF_nats"][-1]
    for seed in range(5):
        fit = jaxirt.fit_surprisal(data, method="cycle", n_bins=16, missing="option", seed=seed)
        assert fit.score()["surprisal"].mean() <= 1.01 * theirs


@pytest.mark.parametrize("method", ["marginal", "cycle"])
@pytest.mark.slow
def test_multiple_choice_with_omissions_as_an_option(method):
    random = np.random.default_rng(0)
    theta = random.normal(size=1500)
    p = softmax([-0.5 * theta, 1 + 1.5 * theta, 0 * theta, -2 - theta], axis=0)
    letters = np.array(["A", "B", "C", None])
    table = pd.DataFrame({f"q{j}": letters[oracles.draw(p, random)] for j in range(12)})
    key = dict.fromkeys(table, "B")
    fit = jaxirt.fit_surprisal(table, key=key, missing="option", method=method)
    curves, scores = fit.probability([10, 90])["q0"], fit.score()
    assert list(curves) == ["A", "B", "C", "(missing)"]
    assert curves.loc[90, "B"] > 0.85 and curves.loc[10, "B"] < 0.3
    assert_allclose(fit.expected_score([10, 90])["q0"], curves["B"])
    assert spearmanr(scores["index"], theta)[0] > 0.85
    with pytest.raises(ValueError, match="'q0' has the answer 'Z' in row 1"):
        fit.score(table.head(1).assign(q0="Z"))


@pytest.mark.slow
def test_expected_ratings_use_the_weights_and_leave_omissions_out(scale):
    table = scale.table.astype(float)
    table.iloc[::9, 0] = np.nan
    weights = {"q1": {0: 0, 1: 0, 2: 1, 3: 5}}
    fit = jaxirt.fit_surprisal(table, missing="option", option_weights=weights)
    p = fit.probability([70])["q1"].iloc[0].to_numpy()
    assert fit.expected_score([70])["q1"].item() == pytest.approx((p[2] + 5 * p[3]) / p[:4].sum())
    with pytest.raises(ValueError, match="M-bits"):
        fit.scope(base="M")


@pytest.mark.parametrize("method", ["marginal", "cycle"])
@pytest.mark.parametrize("case", ["few people", "three items", "never chosen", "reversed"])
@pytest.mark.slow
def test_hard_cases_give_no_nan(scale, method, case):
    data = {
        "few people": scale.table.head(150),
        "three items": scale.table.iloc[:, :3],
        "never chosen": jaxirt.Responses(scale.table, categories=range(5)),
        "reversed": scale.table.assign(**(3 - scale.table.iloc[:, :3])),
    }[case]
    notice = {"never chosen": "4 of 'q1'", "reversed": "'q1', 'q2', 'q3'"}.get(case)
    with pytest.warns(jaxirt.FitWarning, match=notice) if notice else contextlib.nullcontext():
        fit = jaxirt.fit_surprisal(data, method=method)
    scores = fit.score()
    assert fit.converged and np.isfinite([fit.scope(), fit.loglik]).all()
    assert np.isfinite(scores).all().all()
    # On three items the cycle overfits, as the guide says: it promises only finite results there.
    if (method, case) != ("cycle", "three items"):
        assert spearmanr(scores["index"], scale.theta[: len(scores)])[0] > 0.75


@pytest.mark.slow
def test_a_response_style_does_not_fold_the_index(reference):
    items = [f"O{j}" for j in range(1, 6)]
    data = jaxirt.read(reference / "irt" / "data" / "bfi.csv", items=items, reverse=["O2", "O5"])
    fit = jaxirt.fit_surprisal(data)
    scores = fit.score()
    assert fit.expected_score().sum(axis=1).is_monotonic_increasing
    assert (scores["n_minima"] > 1).mean() < 0.12
    assert spearmanr(scores["index"], jaxirt.fit(data).score()["theta"])[0] > 0.95


@pytest.mark.filterwarnings("ignore:The expected sum score falls")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_the_cycle_keeps_a_floor_at_the_bottom(seed):
    truth = oracles.simulate(810, 9, 4, seed=seed, shift=2.2)
    table = truth.table.clip(upper=2)
    index, total = jaxirt.fit_surprisal(table, method="cycle").score()["index"], table.sum(axis=1)
    assert (total == 0).mean() > 0.2 and index[total == 0].max() < 15
    assert spearmanr(index, truth.theta)[0] > spearmanr(total, truth.theta)[0] - 0.1


def test_the_index_rises_with_theta_on_a_balanced_scale(scale):
    with warnings.catch_warnings(action="ignore", category=jaxirt.FitWarning):
        for seed in range(1, 13):
            table = oracles.simulate(400, 9, 4, seed=seed, slopes=(1.5, 1.5)).table
            table = table.assign(**(3 - table.iloc[:, :4]), q9=scale.table["q9"][:400])
            index, theta = jaxirt.fit_surprisal(table).score()["index"], jaxirt.fit(table).score()
            assert spearmanr(index, theta["theta"])[0] > 0.9


def test_a_blank_row_is_nobody_even_when_omissions_are_an_option(scale):
    table = scale.table.astype(float)
    table.iloc[::9, 0] = table.iloc[:20] = np.nan
    fit = jaxirt.fit_surprisal(table, missing="option")
    assert fit.n_persons == 790 and fit.score()["index"].isna().sum() == 20


def test_the_cycle_unrolls_frequencies(scale):
    counts = scale.table.assign(n=np.arange(810) % 3)
    rows = scale.table.loc[counts.index.repeat(counts["n"])]
    fits = [
        jaxirt.fit_surprisal(x, method="cycle")
        for x in (jaxirt.Responses(counts, frequency="n"), rows)
    ]
    assert_allclose(fits[0].trace, fits[1].trace)


def test_two_linear_splines(scale):
    fit = jaxirt.fit_surprisal(scale.table, method="cycle", n_basis=2)
    curves = fit.surprisal([0, 50, 100])["q1"]
    assert_allclose(np.diff(curves[3] - curves[0], 2), 0, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "spline"}, "method must be"),
        ({"n_bins": 8}, "options of method"),
        ({"n_basis": 3, "order": 4}, "order <= n_basis"),
        ({"n_basis": 5.5}, "n_basis must be a whole number"),
        ({"method": "cycle", "n_bins": 8.5}, "n_bins must be a whole number"),
        ({"method": "cycle", "cycles": 0}, "cycles must be a whole number"),
        ({"penalty": -1}, "penalty must be"),
        ({"method": "cycle", "n_bins": 3}, "as many bins as splines"),
        ({"option_weights": {"q1": {0: 1}}}, "a number for each"),
    ],
)
def test_bad_options(scale, options, message):
    with pytest.raises(ValueError, match=message):
        jaxirt.fit_surprisal(scale.table, **options)
