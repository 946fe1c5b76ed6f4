"""Against R mirt 1.46.1, under default settings."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxirt

CASES = ["lsat6_2pl", "lsat7_2pl", "sat12_2pl", "science_grm", "bfi_n_grm", "bfi_n_complete_grm"]


@pytest.mark.parametrize("name", CASES)
def test_case(reference, name):
    case = json.loads((reference / "irt" / "cases" / f"{name}.json").read_text())
    fit = jaxirt.fit(jaxirt.read(reference / "irt" / case["data"], items=case["items"]))
    assert fit.converged and fit.n_parameters == case["fit"]["n_parameters"]
    assert fit.loglik == pytest.approx(case["fit"]["loglik"], abs=0.01)
    assert (fit.aic, fit.bic) == pytest.approx((case["fit"]["aic"], case["fit"]["bic"]), abs=0.02)

    (group,), table = case["groups"], fit.parameters()
    for parameter, key in (("slope", "a"), ("intercept", "d"), ("difficulty", "b")):
        found = table[table["parameter"] == parameter]
        assert_allclose(found["estimate"], np.hstack([i[key] for i in group["items"]]), atol=0.005)
        assert_allclose(found["se"], np.hstack([i[f"se_{key}"] for i in group["items"]]), rtol=0.01)
    assert_allclose(fit.information(range(-3, 4)).sum(axis=1), group["test_information"], rtol=1e-3)

    for method in ("eap", "map", "ml", "wle"):
        scores = (
            fit.score(method=method).iloc[case["scores"]["rows"]].replace([np.inf, -np.inf], np.nan)
        )
        theta, se = (
            np.array([x or [None] for x in case["scores"][method][k]], float)
            for k in ("theta", "se")
        )
        assert_allclose(scores[["theta"]], theta, atol=0.005)
        assert_allclose(scores[["se"]], se, rtol=0.01)
