import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import jaxirt
from jaxirt.fitting.studies import running


@pytest.fixture(scope="module")
def study(graded):
    return jaxirt.study(graded, n=[250, 1000], replications=200)


def test_intervals_cover_and_errors_shrink_with_the_root_of_n(study):
    by_n = study.summary().groupby("n")
    assert by_n["coverage"].mean().between(0.93, 0.97).all()
    assert by_n["rmse"].mean()[250] / by_n["rmse"].mean()[1000] == pytest.approx(2, abs=0.15)
    large = by_n.get_group(1000)
    assert (large["mean_se"] / large["sd"]).mean() == pytest.approx(1, abs=0.03)
    assert len(large) == 9 * 7 and (study.convergence()["converged"] == 1).all()
    assert "coverage" in repr(study)


def test_a_replication_is_a_fit_of_what_simulate_gives(graded, study):
    fit = jaxirt.fit(jaxirt.simulate(graded, 250, seed=(0, 137)))
    own = study.estimates().query("n == 250 and replication == 137")
    assert_allclose(own[["estimate", "se"]], fit.parameters()[["estimate", "se"]], atol=2e-3)
    assert_allclose(own["truth"], graded.parameters()["estimate"])


def test_the_summary_follows_the_textbook_formulas(study):
    which = "n == 250 and item == 'q3' and parameter == 'slope'"
    each, row = study.estimates().query(which), study.summary().query(which).iloc[0]
    miss = (each["estimate"] - each["truth"]).to_numpy()
    assert row["bias"] == pytest.approx(miss.mean())
    assert row["bias_mcse"] == pytest.approx(miss.std(ddof=1) / 200**0.5)
    assert row["coverage"] == np.mean(np.abs(miss) <= 1.959964 * each["se"])
    left_out = np.sqrt(((miss**2).sum() - miss**2) / 199)
    assert row["rmse_mcse"] == pytest.approx(np.sqrt(199 * left_out.var()), rel=0.02)


def test_score_recovery_matches_a_direct_count(graded):
    result, misses = jaxirt.study(graded, n=1000, replications=3, errors=False), []
    for replication in range(3):
        table, trait = jaxirt.simulate(graded, 1000, seed=(0, replication), return_trait=True)
        theta, total = trait["theta"], table.sum(axis=1)
        scores = {"model": jaxirt.fit(table).score()["theta"]}
        scores["sum"] = np.polyval(np.polyfit(total, theta, 1), total)
        misses.append(pd.DataFrame(scores).sub(theta, axis=0)[theta.between(0.75, 1.25)])
    misses, found = pd.concat(misses), result.recovery().query("theta == 1").set_index("score")
    assert_allclose(found["bias"][misses.columns], misses.mean(), atol=1e-3)
    assert_allclose(found["rmse"][misses.columns], (misses**2).mean() ** 0.5, atol=1e-3)
    assert (found["people"] == len(misses)).all()


def test_the_fitted_model_may_differ_from_the_truth(graded):
    models = ["graded", "surprisal"]
    result = jaxirt.study(graded, 810, 2, model=models, errors=False)
    assert set(result.summary()["model"]) == {"graded"}
    rmse = result.recovery(along_trait=False).set_index(["score", "model"])["rmse"]
    assert rmse["sum", "graded"] == rmse["sum", "surprisal"] > rmse["model", "surprisal"]
    scopes = jaxirt.study(graded, 810, 2, model=models, statistic=lambda fit: fit.scope()).summary()
    assert scopes["model"].tolist() == models and (scopes["truth"] == graded.scope()).all()
    assert (scopes["rmse"] < 0.1 * scopes["truth"]).all()


def test_a_killed_study_resumes_and_ends_the_same(graded, tmp_path, monkeypatch):
    settings = {"truth": graded, "n": [250, 300], "replications": 12, "block": 4}
    whole, block, calls = jaxirt.study(**settings), running._block, []

    def dying(*arguments):
        calls.append(arguments[1])
        if len(calls) == 5:
            raise KeyboardInterrupt
        return block(*arguments)

    monkeypatch.setattr(running, "_block", dying)
    with pytest.raises(KeyboardInterrupt):
        jaxirt.study(**settings, folder=tmp_path)
    resumed = jaxirt.study(**settings, folder=tmp_path)
    assert len(calls) == 7
    for table in ("summary", "recovery", "status"):
        assert_frame_equal(getattr(resumed, table)(), getattr(whole, table)(), check_exact=True)
    other = jaxirt.study(**settings, seed=1, folder=tmp_path)
    assert len(calls) == 13 and not other.summary().equals(whole.summary())


def test_tiny_samples_report_their_failures(graded):
    with pytest.warns(jaxirt.FitWarning, match="have not converged"):
        result = jaxirt.study(graded, 12, 24)
    rate = result.convergence().iloc[0]
    assert 0 < rate["converged"] < 1 and rate["unused_options"] > 0
    assert result.summary()["replications"].max() == round(24 * rate["converged"])


@pytest.mark.parametrize("method", ["nonparametric", "parametric"])
def test_the_bootstrap_agrees_with_the_observed_information(graded, method):
    summary = jaxirt.bootstrap(graded, 200, method=method).summary()
    ratio = summary["sd"] / graded.parameters()["se"]
    assert ratio.mean() == pytest.approx(1, abs=0.05) and ratio.between(0.75, 1.25).all()
    assert summary["truth"].between(summary["lower"], summary["upper"]).all()


def test_the_bootstrap_keeps_the_fits_constraints(scale):
    fit = jaxirt.fit(scale.table, equal=[[("q1", "slope"), ("q2", "slope")]])
    slopes = jaxirt.bootstrap(fit, 4).estimates().query("parameter == 'slope'")
    slopes = slopes.pivot(index="replication", columns="item", values="estimate")
    assert slopes["q1"].equals(slopes["q2"]) and slopes["q1"].nunique() == 4


def test_a_saved_study_gives_the_same_tables(study, tmp_path):
    study.save(tmp_path / "study.jaxirt")
    loaded = jaxirt.load(tmp_path / "study.jaxirt")
    for table in ("summary", "recovery", "convergence"):
        assert_frame_equal(getattr(loaded, table)(), getattr(study, table)())
