import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxirt
from jaxirt.fitting.studies.outcomes import LABELS
from jaxirt.fitting.studies.stacks import Hardware
from tests import oracles

UNUSED, RUNAWAY, CONSTANT, REVERSED, STEEP = 1, 2, 3, 4, 5


@pytest.fixture(scope="module")
def stack():
    """Ten data sets from different truths, five of them awkward."""
    stack = np.array([oracles.simulate(500, 9, 4, seed=seed).table for seed in range(10)], float)
    stack[UNUSED, :, 2] = np.where(stack[UNUSED, :, 2] == 1, 0, stack[UNUSED, :, 2])
    stack[RUNAWAY, :, 1] = stack[RUNAWAY, :, 0]
    stack[CONSTANT, :, 4] = 2
    stack[REVERSED, :, :4] = 3 - stack[REVERSED, :, :4]
    stack[STEEP] = oracles.simulate(500, 9, 4, seed=5, slopes=(4, 5)).table
    return stack


@pytest.fixture(scope="module")
def many(stack):
    with pytest.warns(jaxirt.FitWarning, match="2 of 10 replications have not converged"):
        return jaxirt.fit_many(stack)


def alone(table, *args, **options):
    with warnings.catch_warnings(action="ignore", category=jaxirt.FitWarning):
        return jaxirt.fit(table, *args, **options)


def test_the_fits_can_be_sent_to_another_process(many):
    assert_allclose(pickle.loads(pickle.dumps(many)).score(), many.score(), atol=1e-12)


def test_each_replication_is_what_fit_gives(stack, many):
    tidy, scores = many.parameters(), many.score()
    for row in np.flatnonzero(many.converged):
        fit, own = alone(stack[row]), tidy[tidy["replication"] == row]
        assert many.loglik[row] == pytest.approx(fit.loglik, abs=1e-3)
        assert many.status["n_parameters"][row] == fit.n_parameters
        both = fit.parameters().merge(own, "outer", ["group", "item", "parameter", "level"])
        assert_allclose(both["estimate_y"], both["estimate_x"], atol=2e-3)
        assert_allclose(both["se_y"], both["se_x"], rtol=2e-3)
        assert_allclose(scores.loc[row], fit.score(), atol=1e-3)


def test_a_bad_replication_gets_its_reason_and_spoils_no_other(stack, many):
    status = many.status
    assert np.flatnonzero(~many.converged).tolist() == [RUNAWAY, CONSTANT]
    assert status["trouble"][RUNAWAY] == alone(stack[RUNAWAY]).trouble
    assert "'item5' is constant" in status["trouble"][CONSTANT]
    assert np.isnan(many.loglik[CONSTANT]) and many.score().loc[CONSTANT].isna().all().all()
    assert np.flatnonzero(status["unused_options"]).tolist() == [UNUSED]
    assert_allclose(jaxirt.fit_many(stack[6:]).loglik, many.loglik[6:], rtol=0, atol=1e-9)
    assert "2 converged" not in repr(many) and "8 converged" in repr(many)


@pytest.mark.slow
def test_side_by_side_is_the_same_as_in_turn(stack, many):
    """The path that an accelerator takes."""
    rows = [0, UNUSED, RUNAWAY, 6, 7]
    with pytest.warns(jaxirt.FitWarning):
        together = jaxirt.fit_many(stack[rows], batch_size=4)
    assert together.converged.tolist() == many.converged[rows].tolist()
    good = together.converged
    assert_allclose(together.loglik[good], many.loglik[rows][good], rtol=0, atol=1e-8)


def test_an_accelerators_batches_follow_its_memory():
    class Card:
        platform = "gpu"

        def memory_stats(self):
            return {"bytes_limit": 64e9}

    hardware = Hardware((Card(),), None, "float64")
    assert [hardware.side_by_side(n, 1e7) for n in (1, 100, 10_000)] == [1, 128, 1024]


@pytest.mark.slow
def test_groups_constraints_priors_and_tables_of_unequal_length(stack):
    tables = [pd.DataFrame(stack[row], columns=list("abcdefghi")) for row in (0, UNUSED, 6)]
    tables[2] = tables[2][:450].mask(np.random.default_rng(0).random((450, 9)) < 0.1)
    sex = np.resize(["f", "m"], 500)
    options = {
        "invariant": list("abcdef"),
        "fixed": {("a", "intercept", "1|2"): 2.5},
        "equal": [[("b", "slope"), ("c", "slope")]],
        "priors": {"slope": jaxirt.LogNormal(0, 0.5)},
    }
    many = jaxirt.fit_many(tables, group=sex, **options)
    tidy = many.parameters(errors=False)
    for row, table in enumerate(tables):
        fit = alone(jaxirt.Responses(table.assign(sex=sex[: len(table)]), group="sex"), **options)
        assert many.loglik[row] == pytest.approx(fit.loglik, abs=1e-3)
        mean = tidy.query("replication == @row and parameter == 'mean' and group == 'm'")
        assert mean["estimate"].item() == pytest.approx(fit.model.mean[1, 0], abs=1e-3)


def test_a_group_that_never_chose_an_option_of_its_own_item(stack):
    tables = [pd.DataFrame(stack[row], columns=list("abcdefghi")) for row in (0, 6)]
    sex = np.resize(["f", "m"], 500)
    tables[1]["i"] = np.where(sex == "m", tables[1]["i"].clip(upper=2), tables[1]["i"])
    options = {"invariant": list("abcdef"), "priors": {"slope": jaxirt.LogNormal(0, 0.5)}}
    tidy = jaxirt.fit_many(tables, group=sex, **options).parameters(errors=False)
    fit = alone(jaxirt.Responses(tables[1].assign(sex=sex), group="sex"), **options)
    own = tidy.query("replication == 1 and item == 'i'")
    both = fit._estimates().query("item == 'i'").merge(own, "outer", LABELS)
    assert both["estimate_x"].isna().sum() == 2
    assert_allclose(both["estimate_y"], both["estimate_x"], atol=2e-3)


def test_saved_fits_keep_their_estimates(many, tmp_path):
    many.save(tmp_path / "many.jaxirt")
    loaded = jaxirt.load(tmp_path / "many.jaxirt")
    pd.testing.assert_frame_equal(loaded.status, many.status)
    pd.testing.assert_frame_equal(loaded.parameters(), many.parameters())


def test_what_no_replication_can_do_is_an_error(stack):
    with pytest.raises(ValueError, match="replications by persons by items"):
        jaxirt.fit_many(stack[0])
    with pytest.raises(ValueError, match="'2pl' is for two"):
        jaxirt.fit_many(stack, "2pl")
    with pytest.raises(ValueError, match="-99"):
        jaxirt.fit_many(np.where(stack == 0, -99, stack))
    with pytest.raises(ValueError, match="item99"):
        jaxirt.fit_many(stack, fixed={("item99", "slope"): 1})
    with pytest.raises(TypeError, match="no option 'factor'"):
        jaxirt.fit_many(stack, factor=2)


@pytest.mark.slow
def test_words_need_no_order_under_the_nominal_model(scale):
    words = scale.table.map(["red", "green", "blue", "grey"].__getitem__)
    expected = jaxirt.fit(words, "nominal").loglik
    assert_allclose(jaxirt.fit_many([words, words], "nominal").loglik, expected, atol=1e-3)
    held_out = jaxirt.cross_validate(words, ["nominal"]).loc["nominal", "loglik"]
    assert expected / 810 - 0.2 < held_out < expected / 810


@pytest.mark.slow
def test_a_form_too_short_to_determine_its_items_has_not_converged(stack):
    short = (stack[[0, 6]] > 1).astype(float)
    short[:, :250, 7:], short[:, 250:, :7] = np.nan, np.nan
    with pytest.warns(jaxirt.FitWarning, match="2 of 2"):
        assert jaxirt.fit_many(short).status["trouble"].str.contains("singular").all()
