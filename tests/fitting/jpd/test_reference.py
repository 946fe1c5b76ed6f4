"""Against R's glm, gamlss and polr, refined to the maximum."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxirt

CASES = ["bfi_gamma_identity", "bfi_gamma_log", "bfi_ordinal", "hospital_mixed"]
CASES += [f"randhie_{family}" for family in ("negbin", "pig", "poisson", "zip")]


def check(found, expected):
    assert found["converged"] and found["n_params"] == expected["n_params"]
    for name in ("loglik", "aic", "bic"):
        assert found[name] == pytest.approx(expected[name], abs=1e-4)
    for name in ("intercept", "slopes", "thresholds", "dispersion", "zero_prob"):
        if expected[name] is not None:
            assert_allclose(found[name], expected[name], rtol=1e-3, atol=1e-4)


@pytest.mark.filterwarnings("ignore:The density is not")
@pytest.mark.parametrize("name", CASES)
def test_case(reference, name):
    case = json.loads((reference / "jpd" / "cases" / f"{name}.json").read_text())
    table = pd.read_csv(reference / "jpd" / case["data"])[case["columns"]]
    fit = jaxirt.fit_jpd(
        table, families=case["families"], link=case["links"], penalty=0, count_predictors="raw"
    )
    found = {(x["response"], x["predictors"]): x for x in fit.conditionals().to_dict("records")}
    assert len(found) == len(case["conditionals"])
    for x in case["conditionals"]:
        check(found[x["response"], tuple(x["predictors"])], x)
    for x in case["regressions"]:
        check(fit.regression(x["response"], x["predictors"], family=x["family"], link=x["link"]), x)
    scores = fit.score()
    for column in ("log_density", "order_sd"):
        assert_allclose(scores[column][:200], case["jpd"][column], atol=1e-4)
        assert scores[column].mean() == pytest.approx(case["jpd"][f"mean_{column}"], abs=1e-4)
    if resampled := case.get("bootstrap"):
        se = fit.bootstrap(counts=pd.read_csv(reference / "jpd" / resampled["counts"]))["se"]
        assert_allclose([*se[:200], se.mean()], [*resampled["se"], resampled["mean_se"]], atol=1e-4)


def test_rare_events_get_an_index_that_rises_with_each(reference):
    table = pd.read_csv(reference / "jpd" / "data" / "mopsi_like.csv")
    fit = jaxirt.fit_jpd(table)
    assert fit.converged and fit.codirectional and fit.families["visits"] == "pig"
    assert fit.directionality()["somers_d"].between(0.79, 0.92).all()
    assert (table.corrwith(fit.score()["index"], method="spearman") > 0.2).all()


@pytest.mark.parametrize(
    ("name", "why"), [("bfi_neuroticism", "0.16 to 0.20"), ("bpi_like", "below the all-lowest")]
)
def test_rating_scales_get_none(reference, name, why):
    table = pd.read_csv(reference / "jpd" / "data" / f"{name}.csv").iloc[:, :5]
    with pytest.warns(jaxirt.FitWarning, match=why):
        scores = jaxirt.fit_jpd(table).score()
    assert scores["index"].isna().all() and np.isfinite(scores["log_density"]).all()
