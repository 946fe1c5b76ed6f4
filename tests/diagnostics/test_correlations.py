import json

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats

import jaxirt
from tests import oracles


@pytest.fixture(scope="module")
def gappy(scale):
    return scale.table.mask(np.random.default_rng(0).random(scale.table.shape) < 0.1)


@pytest.mark.parametrize("name", ["lsat6", "lsat7", "science", "bfi_n"])
def test_reference(reference, name):
    case = json.loads((reference / "irt" / "cases" / f"{name}_polychoric.json").read_text())
    data = jaxirt.read(reference / "irt" / case["data"], items=case["items"])
    for estimator, key in (("two-step", "two_step"), ("joint", "joint_ml")):
        assert_allclose(
            jaxirt.polychoric(data, estimator=estimator), case[key]["correlation"], atol=1e-4
        )
        found = jaxirt.eigenvalues(data, estimator=estimator)["eigenvalue"]
        assert_allclose(found, case[key]["eigenvalues"], atol=1e-4)


@given(rho=st.floats(-0.97, 0.97), h=st.floats(-0.5, 0.5))
def test_a_normal_table_gives_its_correlation_back(rho, h):
    normal, cuts = (
        stats.multivariate_normal(cov=[[1, rho], [rho, 1]]),
        ([-9, h, 1, 9], [-9, -0.3, 0.4, 9]),
    )
    below = normal.cdf(np.stack(np.meshgrid(*cuts, indexing="ij"), axis=-1))
    table = pd.DataFrame(np.indices((3, 3)).reshape(2, -1).T, columns=["a", "b"])
    table["n"] = (1e9 * np.diff(np.diff(below), axis=0)).ravel().round().clip(min=0)
    assert jaxirt.polychoric(jaxirt.Responses(table, frequency="n")).loc["a", "b"] == pytest.approx(
        rho, abs=1e-4
    )


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="the options are a CPU's")
def test_wide_vector_instructions_change_no_correlation():
    """The other tests' programs are compiled without the options that large data get."""
    tables = np.random.default_rng(0).integers(1, 30, (32, 3, 3)) + 40.0 * np.eye(3)
    options = {"xla_cpu_prefer_vector_width": 512, "xla_backend_optimization_level": 3}
    every, narrow = jax.vmap(jaxirt.core.polychoric), {"xla_cpu_prefer_vector_width": 256}
    with jax.enable_x64(True):
        wide, plain = (
            np.asarray(jax.jit(every, compiler_options=x)(tables).value) for x in (options, narrow)
        )
    assert_allclose(wide, plain, atol=1e-7)


def test_an_empty_cell_is_named():
    table = pd.DataFrame({"a": [0, 1, 1], "b": [0, 0, 1], "n": [40, 20, 40]})
    with pytest.warns(jaxirt.FitWarning, match=r"\('a', 'b'\)"):
        assert jaxirt.polychoric(jaxirt.Responses(table, frequency="n")).loc["a", "b"] == 1


@pytest.mark.parametrize("outlier", [0, 60])
@pytest.mark.parametrize("estimator", ["two-step", "joint"])
def test_polyserial_maximises_the_likelihood(scale, gappy, estimator, outlier):
    x = pd.Series(3 * scale.theta + 7, name="x").mask(np.arange(810) % 11 == 0)
    x[x[gappy["q1"] == 3].idxmax()] += outlier
    rows = pd.concat([gappy["q1"], x], axis=1).dropna()
    y, z = rows["q1"].to_numpy(int), stats.zscore(rows["x"].to_numpy())
    margins = stats.norm.ppf(np.bincount(y).cumsum()[:-1] / len(y))

    def objective(p):
        cuts = np.r_[-np.inf, p[1:] if len(p) > 1 else margins, np.inf]
        upper, lower = (
            stats.norm.cdf(cuts[k], p[0] * z, np.sqrt(1 - p[0] ** 2)) for k in (y + 1, y)
        )
        return -np.log(upper - lower).sum()

    start = [0.7, *margins] if estimator == "joint" else [0.7]
    best = optimize.minimize(objective, start, method="Nelder-Mead", tol=1e-7).x[0]
    assert jaxirt.polyserial(gappy, x[::-1], estimator=estimator).loc["q1", "x"] == pytest.approx(
        best, abs=1e-4
    )


def test_a_variable_that_separates_the_answers_is_named(scale):
    with pytest.warns(jaxirt.FitWarning, match="'x' with 'q2' is at its bound"):
        found = jaxirt.polyserial(scale.table, (-scale.table["q2"]).rename("x"))["x"]
    assert found["q2"] == -1 and found.drop("q2").between(-0.9, -0.1).all()


def test_pearson_and_spearman_match_pandas(scale, gappy):
    assert_allclose(jaxirt.correlations(10 + gappy**2, "pearson"), (gappy**2).corr())
    assert_allclose(jaxirt.correlations(scale.table, "spearman"), scale.table.corr("spearman"))


def test_classical_statistics(scale, gappy):
    table, found = scale.table, jaxirt.item_statistics(scale.table)

    def alpha(x):
        return x.shape[1] / (x.shape[1] - 1) * (1 - x.var().sum() / x.sum(axis=1).var())

    assert_allclose(
        found["item_rest"], [table[q].corr(table.sum(axis=1) - table[q]) for q in table]
    )
    assert_allclose(found["alpha_if_deleted"], [alpha(table.drop(columns=q)) for q in table])
    assert jaxirt.internal_consistency(table).loc["pearson", "alpha"] == pytest.approx(alpha(table))
    described = jaxirt.item_statistics(gappy)[["n", "mean", "sd"]]
    assert_allclose(described, gappy.agg(["count", "mean", "std"]).T)
    assert_allclose(
        jaxirt.option_counts(gappy).loc["q3", "count"], gappy["q3"].value_counts().sort_index()
    )
    reverse = jaxirt.Responses(table.assign(q1=3 - table["q1"]), reverse=["q1"])
    assert_allclose(jaxirt.item_statistics(reverse), found)


def test_ordinal_omega_and_loadings_are_those_of_the_probit_model():
    slope = np.array([[1.0], [0.6], [1.4], [0.8], [-1.1]])
    truth, loading = (
        oracles.simulate_factors(6000, slope, [[1]], seed=0, probit=True),
        slope[:, 0] / np.hypot(1, slope[:, 0]),
    )
    assert_allclose(
        jaxirt.factor_scores(truth.table, "polychoric").loadings["loading"], loading, atol=0.03
    )
    found = jaxirt.internal_consistency(jaxirt.Responses(truth.table, reverse=["q5"])).loc[
        "polychoric"
    ]
    common = np.abs(loading).sum() ** 2
    assert found["omega"] == pytest.approx(common / (common + (1 - loading**2).sum()), abs=0.01)


def test_factor_scores_are_maximum_likelihood_and_regression(scale, gappy):
    scores, loadings = jaxirt.factor_scores(scale.table)
    loading, matrix = loadings["loading"].to_numpy(), scale.table.corr().to_numpy()
    implied = np.outer(loading, loading) + np.diag(loadings["uniqueness"])
    assert_allclose(matrix @ np.linalg.solve(implied, loading), loading, atol=1e-5)
    assert_allclose(scores["score"], stats.zscore(scale.table) @ np.linalg.solve(implied, loading))
    for kind in ("spearman", "polychoric"):
        assert (
            np.corrcoef(jaxirt.factor_scores(gappy, kind).scores["score"], scale.theta)[0, 1] > 0.88
        )


def test_kmo_and_bartlett(scale):
    table = scale.table.iloc[:, :3]
    r = table.corr().to_numpy()
    a, b, c = r[0, 1], r[0, 2], r[1, 2]
    partial = [
        (x - y * z) ** 2 / ((1 - y**2) * (1 - z**2))
        for x, y, z in ((a, b, c), (b, a, c), (c, a, b))
    ]
    found = jaxirt.kmo(table).loc["q1"]
    assert found["msa"] == pytest.approx((a**2 + b**2) / (a**2 + b**2 + sum(partial[:2])))
    assert found["overall"] == pytest.approx(1 / (1 + sum(partial) / (a**2 + b**2 + c**2)))
    noise = [
        jaxirt.bartlett(np.random.default_rng(s).integers(0, 4, (300, 3)))["p"].item()
        for s in range(200)
    ]
    assert stats.kstest(noise, "uniform").pvalue > 0.01 > jaxirt.bartlett(table)["p"].item()


def test_parallel_analysis_counts_factors(gappy):
    two = oracles.simulate_factors(600, np.kron(np.eye(2), np.full((4, 1), 1.5)), np.eye(2), seed=0)
    assert jaxirt.parallel_analysis(two.table, "pearson")["retain"].sum() == 2
    assert jaxirt.parallel_analysis(gappy)["retain"].sum() == 1


def test_an_improper_matrix_is_repaired_with_a_notice():
    x = np.array([0, 1, 2, 0, 1, 2, 1, 1])
    y = np.array([0, 1, 2, 0, 1, 2, 0, 2])
    parts = [{"a": x, "b": y}, {"b": x, "c": y}, {"a": x, "c": 2 - y}]
    table = pd.concat(map(pd.DataFrame, parts))
    with pytest.warns(jaxirt.FitWarning, match="not positive definite"):
        assert np.isfinite(jaxirt.kmo(table)).all().all()
    with pytest.raises(ValueError, match=r"\('a', 'c'\) have no correlation"):
        jaxirt.kmo(table.head(16))


def test_polyserial_on_many_people_equals_that_of_every_row(monkeypatch):
    random = np.random.default_rng(0)
    z = random.normal(size=(5000, 1))
    table = pd.DataFrame(np.digitize(z + random.normal(size=(5000, 3)) / 2, [-1, 0, 1.5]))
    table, x = table.mask(random.random((5000, 3)) < 0.1), np.exp(z[:, 0] / 2)
    x[:50] = np.nan
    meshed = jaxirt.polyserial(table, x)
    monkeypatch.setattr("jaxirt.diagnostics.correlations.MESH", 5000)
    np.testing.assert_allclose(meshed, jaxirt.polyserial(table, x), atol=1e-4)


@pytest.mark.parametrize("ids", [np.random.default_rng(0).permutation(810), np.arange(1, 811)])
def test_row_numbers_are_never_taken_for_ids(scale, ids):
    table = scale.table.reset_index(drop=True)
    data = jaxirt.Responses(table.assign(id=ids), id="id")
    total = table.sum(axis=1) + np.random.default_rng(1).normal(size=810)
    by_id = total.set_axis(data.ids).sort_values()
    for measure in jaxirt.polyserial, lambda data, x: jaxirt.mutual_entropy(data, by=x):
        expected = measure(data, total.to_numpy())
        assert_allclose(measure(data, total), expected)
        assert_allclose(measure(data, by_id), expected)
        in_order = table.assign(id=ids).sort_values("id")
        found = measure(jaxirt.Responses(in_order, id="id"), total[in_order.index])
        assert_allclose(found, expected, atol=1e-7)
        with pytest.raises(ValueError, match="each of the 809 ids"):
            measure(data.take(np.arange(810) != ids.argmax()), total)


def test_bartletts_test_keeps_its_level_under_sampling_weights():
    random, p = np.random.default_rng(0), []
    for _ in range(100):
        table = pd.DataFrame(random.integers(4, size=(810, 9))).assign(
            w=random.lognormal(0, 0.7, 810)
        )
        p.append(jaxirt.bartlett(jaxirt.Responses(table, weights="w"))["p"].item())
    assert stats.kstest(p, "uniform").pvalue > 0.01


def test_internal_consistency_names_a_reversed_item(scale):
    with pytest.warns(jaxirt.FitWarning, match="Negative loading for 'q2'\\."):
        jaxirt.internal_consistency(scale.table.assign(q2=3 - scale.table["q2"]))
