"""`tests/data/saved` holds a version-1 file of each kind. They must load for ever: never renew."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import jaxirt
from jaxirt.data.archive import read_archive, write_archive
from jaxirt.fitting.plans import Sampling
from tests import oracles

SAVED = Path(__file__).parents[1] / "data" / "saved"
METHODS = ("eap", "map", "ml", "wle", "index")
TABLES = (
    *("parameters", "item_table", "latent", "loadings", "bands", "bins", "markers", "probability"),
    *("item_scopes", "summary", "scope", "aic", "bic", "loglik", "converged", "n_persons"),
    *("integration_error", "log_prior", "edf", "penalty", "trace"),
)


@pytest.fixture
def reloaded(tmp_path):
    def through_a_file(fit, **options):
        fit.save(tmp_path / "model.jaxirt")
        return jaxirt.load(tmp_path / "model.jaxirt", **options)

    return through_a_file


def assert_alike(fit, loaded, data, methods=METHODS, tables=TABLES):
    """Every score to the last bit, and every table that the original has."""
    assert type(loaded) is type(fit) and loaded.data is None
    for method in methods:
        expected = fit.score(data, method=method)
        assert_frame_equal(loaded.score(data, method=method), expected, check_exact=True)
    for name in tables:
        try:
            expected = value(fit, name)
        except ValueError, AttributeError:
            continue
        if isinstance(expected, pd.DataFrame | pd.Series):
            assert_frame_equal(pd.DataFrame(value(loaded, name)), pd.DataFrame(expected), rtol=1e-9)
        else:
            np.testing.assert_equal(value(loaded, name), expected)


def value(fit, name):
    found = getattr(fit, name)
    return found() if callable(found) else found


def test_a_graded_model(graded, scale, reloaded):
    loaded = reloaded(reloaded(graded))
    assert_alike(graded, loaded, scale.table)
    assert_frame_equal(loaded.parameters(confidence=0.9), graded.parameters(confidence=0.9))
    assert_frame_equal(loaded.plausible_values(scale.table), graded.plausible_values())
    # It still knows its own data, on which the items' parameters cost degrees of freedom.
    assert_allclose(loaded.item_fit(scale.table), graded.item_fit(), rtol=1e-3)
    with pytest.raises(ValueError, match="no calibration data"):
        loaded.score()


@pytest.mark.parametrize("method", ["marginal", "cycle"])
def test_surprisal_curves(scale, reloaded, method):
    fit = jaxirt.fit_surprisal(scale.table, method=method)
    assert_alike(fit, reloaded(fit), scale.table, ["index", "eap"])


def test_groups_with_an_unseen_option(reloaded):
    table = oracles.simulate(6000, 6, 3, seed=0).table.assign(site=[2, 10] * 3000)
    table.loc[table["site"] == 10, "q6"] = table["q6"].clip(upper=1)
    with pytest.warns(jaxirt.FitWarning, match="never chose"):
        fit = jaxirt.fit(jaxirt.Responses(table, group="site"), invariant=["q1", "q2", "q3"])
    loaded = reloaded(fit)
    assert_alike(fit, loaded, table, ["eap"], ["parameters", "latent", "summary"])
    rows = table.query("site == 10")
    assert_alike(fit.group(10), reloaded(fit.group(10)), rows, ["eap"], ["loglik"])
    assert_frame_equal(loaded.group(10).score(rows), fit.group(10).score(rows))
    with pytest.raises(ValueError, match="nobody in group 10 chose"):
        loaded.score(rows.assign(q6=2))


@pytest.mark.slow
def test_several_factors_rotated_or_not(reloaded):
    slope = np.kron(np.eye(3), [[1.8], [1.5], [1.2], [1.4]])
    table = oracles.simulate_factors(3000, slope, 0.3 + 0.7 * np.eye(3), seed=1).table
    fit = jaxirt.fit(table, factors=3)
    rotated, loaded = fit.rotate(), reloaded(fit)
    assert_alike(fit, loaded, table, ["eap"])
    assert_alike(rotated, reloaded(rotated), table, ["eap"])
    assert_frame_equal(loaded.rotate().loadings(), rotated.loadings())
    assert_allclose(loaded.rotate(rotated).loadings(), rotated.loadings(), atol=1e-9)
    object.__setattr__(rotated, "plan", Sampling(3, 256))
    assert reloaded(rotated).plan == rotated.plan


def every_family():
    names = [("a", 1), 2, 2.5, "$tuple", "=é"]
    rows = [
        {"a": 1.0, "b1": -1, "b2": 1},
        {"a": 1.2, "b1": 0, "c": 0.2},
        {"a": 0.8, "b1": 0, "c": 0.1, "u": 0.9},
        {"a": 1.1, "b1": 1, "b2": 0},
        {"a1": 0.5, "a2": 1.5, "b1": 0, "b2": 1},
    ]
    index = pd.Index(names, tupleize_cols=False)
    fit = jaxirt.from_parameters(
        pd.DataFrame(rows, index),
        dict(zip(names, ["graded", "3pl", "4pl", "gpcm", "nominal"], strict=True)),
        categories={"=é": ["no", 0.5, "yes"]},
        link="probit",
        mean=0.3,
        sd=1.1,
    )
    return fit, pd.DataFrame([[0, 1, 0, 2, "yes"], [2, 1, None, 1, 0.5]], columns=index)


def test_published_items_of_every_family_with_odd_labels(reloaded):
    fit, table = every_family()
    loaded = reloaded(fit)
    assert loaded.coding == fit.coding
    assert_alike(fit, loaded, table, ["eap"], ["parameters"])


class Steep(jaxirt.core.Items):
    slope: jax.Array
    intercept: jax.Array
    mask: jax.Array

    @classmethod
    def initial(cls, start):
        return cls(start.slope / 2, start.intercept[:, 0], start.mask)

    def log_probabilities(self, theta):
        z = 2 * self.slope @ theta.T + self.intercept[:, None]
        return jax.nn.log_sigmoid(jnp.stack([-z, z], axis=1))


def test_a_family_of_ones_own_is_passed_to_load(reloaded):
    data = jaxirt.Responses(oracles.lsat7(), frequency="n")
    fit = jaxirt.fit(data, Steep)
    with pytest.raises(ValueError, match=r"families=\[Steep\]"):
        reloaded(fit)
    assert_alike(fit, reloaded(fit, families=[Steep]), data, ["eap"], ["parameters", "bic"])


def test_a_family_of_ones_own_has_loadings():
    fit = jaxirt.fit(jaxirt.Responses(oracles.lsat7(), frequency="n"), Steep)
    slope = fit.model.items.slope[:, 0]
    assert np.allclose(fit.loadings()["F1"], slope / np.hypot(slope, 1.702))


def test_bands_keep_the_error_of_a_free_variance(reloaded):
    fit = jaxirt.fit(jaxirt.Responses(oracles.lsat7(), frequency="n"), "rasch")
    assert_alike(fit, reloaded(fit), None, [], ["bands", "latent", "summary"])


def test_a_fit_that_failed_stays_failed(scale, reloaded):
    with pytest.warns(jaxirt.FitWarning):
        fit = jaxirt.fit(scale.table.assign(q9=scale.table["q1"]))
        loaded = reloaded(fit)
    assert not loaded.converged and "NOT CONVERGED: the slope of 'q1'" in repr(loaded)


@pytest.mark.parametrize("method", ["graded", "cycle"])
def test_a_file_holds_nothing_about_any_person(scale, tmp_path, method):
    shapes = []
    for table in (scale.table, pd.concat([scale.table] * 2)):
        data = jaxirt.Responses(table.assign(who="secret"), id="who")
        cycle = method == "cycle"
        fit = jaxirt.fit_surprisal(data, method=method, n_bins=16) if cycle else jaxirt.fit(data)
        fit.save(tmp_path / "model")
        _, meta, arrays = read_archive(tmp_path / "model")
        assert "secret" not in repr(meta) and (tmp_path / "model").stat().st_size < 20_000
        shapes.append({name: x.shape for name, x in arrays.items()})
    assert shapes[0] == shapes[1]


LABELS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("$dict"),
    lambda inner: st.tuples(inner, inner),
    max_leaves=4,
)


@given(meta=st.dictionaries(LABELS, st.lists(LABELS, max_size=3), max_size=4))
def test_labels_survive_in_strict_json(tmp_path_factory, meta):
    write_archive(path := tmp_path_factory.getbasetemp() / "labels", "x", meta, {})
    assert repr(read_archive(path)[1]) == repr(meta)
    json.loads(zipfile.ZipFile(path).read("header.json"), parse_constant=pytest.fail)


def rewritten(content, name, change):
    old, new = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(new, "w") as archive:
        for member in old.namelist():
            archive.writestr(member, (change if member == name else bytes)(old.read(member)))
    return new.getvalue()


def saved_array(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def in_header(old, new):
    return lambda x: rewritten(x, "header.json", lambda text: text.replace(old, new))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda x: b"", "cut short"),
        (lambda x: x[:-30], "cut short"),
        (lambda x: x[:200] + b"????" + x[204:], "damaged"),
        (lambda x: b"id,q1\n1,2\n", "not a file that jaxirt saved"),
        (in_header(b'"jaxirt"', b'"other"'), "not a file that jaxirt saved"),
        (in_header(b'"version": 1', b'"version": 2'), "version 2, from a newer jaxirt"),
        (in_header(b'"parametric"', b'"future"'), "unknown kind 'future'"),
        (in_header(b'"groups"', b'"lost"'), "damaged"),
        (lambda x: rewritten(x, "mean.npy", lambda _: saved_array(np.zeros(3))), "does not fit"),
        (lambda x: rewritten(x, "mean.npy", lambda _: saved_array(np.array([{}]))), "pickle"),
    ],
)
def test_a_bad_file_gets_a_clear_error(tmp_path, damage, message):
    (tmp_path / "bad").write_bytes(damage((SAVED / "parametric.jaxirt").read_bytes()))
    with pytest.raises(ValueError, match=message):
        jaxirt.load(tmp_path / "bad")


def test_a_failed_save_leaves_the_old_file_whole(graded, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(zipfile.ZipFile, "writestr", full_disk)
    with pytest.raises(OSError, match="No space"):
        graded.save(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["parametric", "surprisal", "cycle"])
def test_version_1_models_score_as_when_they_were_written(name):
    fit, rows = jaxirt.load(SAVED / f"{name}.jaxirt"), SAVED / "answers.csv"
    expected = pd.read_csv(SAVED / f"{name}.csv", index_col="id")
    assert_allclose(fit.score(rows), expected, atol=1e-6)
    if name != "cycle":
        bands = pd.read_csv(SAVED / f"{name}_bands.csv")
        assert_allclose(fit.bands([20]).head(4), bands, atol=1e-6)


def test_version_1_items_of_every_family():
    fit, table = every_family()
    assert_alike(fit, jaxirt.load(SAVED / "families.jaxirt"), table, [], ["parameters"])


@pytest.mark.parametrize(("name", "table"), [("many", "parameters"), ("study", "summary")])
def test_version_1_simulation_results(name, table):
    found = getattr(jaxirt.load(SAVED / f"{name}.jaxirt"), table)().select_dtypes(float)
    assert_allclose(found.head(4), pd.read_csv(SAVED / f"{name}.csv"), atol=1e-6)


def test_a_pickled_fit_keeps_its_precision(scale):
    fit = jaxirt.fit(scale.table)
    scores, copy = fit.score(), pickle.loads(pickle.dumps(fit))
    assert_frame_equal(copy.score(), scores, check_exact=True)
    assert_frame_equal(copy.parameters(), fit.parameters(), check_exact=True)


def test_standard_errors_can_be_declined(scale, tmp_path):
    (fit := jaxirt.fit(scale.table)).save(tmp_path / "m.jaxirt", standard_errors=False)
    assert "uncertainty" not in vars(fit.estimate)
    loaded = jaxirt.load(tmp_path / "m.jaxirt").parameters()
    assert loaded["se"].isna().all()
    assert_allclose(loaded["estimate"], fit.parameters()["estimate"])
