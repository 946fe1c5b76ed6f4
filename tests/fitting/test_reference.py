"""Against R mirt 1.46.1, under default numerical settings."""

import functools
import json
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxirt

CASES = [
    "lsat6_2pl",
    "lsat7_2pl",
    "lsat7_1pl",
    "lsat7_rasch",
    "lsat7_2pl_probit",
    "lsat7_3pl",
    "lsat7_3pl_logitnormal",
    "sat12_2pl",
    "sat12_3pl",
    "sat12_3pl_logitnormal",
    "science_grm",
    "science_grm_probit",
    "science_gpcm",
    "science_pcm",
    "science_nominal",
    "science_mixed",
    "bfi_n_grm",
    "bfi_n_complete_grm",
    "bfi_n_gender_invariant",
    "bfi_n_gender_configural",
    "bfi_n_gender_free_n5",
    "bfi_ne_cfa2",
]
MODELS = {
    ("binary", "free"): "2pl",
    ("binary", "equal"): "1pl",
    ("binary", "unit"): "rasch",
    ("gpcm", "unit"): "pcm",
}


@functools.cache
def fitted(reference, name):
    case = json.loads((reference / "irt" / "cases" / f"{name}.json").read_text())
    items, model = np.array(case["items"], object), case["model"]
    data = jaxirt.read(reference / "irt" / case["data"], items=items, group=model["group_column"])
    members = dict(
        zip(model["factors"], (items[x == 1] for x in np.transpose(model["pattern"])), strict=True)
    )
    families = [MODELS.get((kind, model["slopes"]), kind) for kind in model["item_models"]]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Negative slope")
        return case, jaxirt.fit(
            data,
            dict(zip(items, families, strict=True)),
            link=model["link"],
            factors=len(members) if model["exploratory"] else members,
            invariant=model["invariant_items"],
            priors={"guessing": jaxirt.Normal(-1.4, 0.5)} if "logitnormal" in name else "default",
        )


def numbers(values):
    return np.array(values, float).ravel()


def check_fit(case, fit, tolerance=0.01):
    assert fit.converged and fit.n_parameters == case["fit"]["n_parameters"]
    assert fit.loglik == pytest.approx(case["fit"]["loglik"], abs=tolerance)
    assert fit.log_prior == pytest.approx(case["fit"]["log_prior"] or 0, abs=tolerance)
    assert (fit.aic, fit.bic) == pytest.approx(
        (case["fit"]["aic"], case["fit"]["bic"]), abs=2 * tolerance
    )


def directions(case, fit):
    """The sign of each factor against the reference's, whose direction is arbitrary."""
    if len(fit.factors) == 1:
        return np.ones(1)
    return np.sign((fit.model.items.slope * [i["a"] for i in case["groups"][0]["items"]]).sum(0))


@pytest.mark.parametrize("name", CASES)
def test_parameters(reference, name):
    case, fit = fitted(reference, name)
    check_fit(case, fit)
    sign, dims = directions(case, fit), len(fit.factors)
    keys = {"slope": "a", "intercept": "d", "difficulty": "b", "guessing": "g"}
    for label, group in zip(fit.coding.groups, case["groups"], strict=True):
        table = fit.parameters().query("group == @label")
        for parameter, found in table.groupby("parameter"):
            value, se = (
                np.hstack([numbers(item[prefix + keys[parameter]]) for item in group["items"]])
                for prefix in ("", "se_")
            )
            if parameter == "slope" and dims > 1:
                value, se = (np.tile(sign, len(group["items"])) * value)[value != 0], se[value != 0]
            assert_allclose(found["estimate"], value, atol=0.005)
            assert_allclose(found["se"], se, rtol=0.01)
        latent, lower = fit.latent().query("group == @label"), np.tril_indices(dims)
        covariance = (np.outer(sign, sign) * group["cov"])[lower]
        assert_allclose(latent["estimate"], [*sign * group["mean"], *covariance], atol=0.005)
        errors = [*numbers(group["se_mean"]), *np.array(group["se_cov"], float)[lower]]
        assert_allclose(latent["se"], errors, rtol=0.01)
        if dims == 1:
            information = fit.group(label).test_information(range(-3, 4))["information"]
            assert_allclose(information, group["test_information"], rtol=2e-3)


@pytest.mark.parametrize("name", CASES)
def test_scores(reference, name):
    case, fit = fitted(reference, name)
    dims, rows = len(fit.factors), fit.data.take(np.array(case["scores"]["rows"]))
    for method in ("eap", "map", "ml", "wle")[: 4 if dims == 1 else 3]:
        scores = fit.score(rows, method=method).to_numpy(copy=True)
        scores[np.isinf(scores).any(1)] = np.nan
        expected = case["scores"][method]
        theta, se = (
            np.array([x or [None] * dims for x in expected[k]], float) for k in ("theta", "se")
        )
        assert_allclose(scores[:, ::2] * directions(case, fit), theta, atol=0.005, err_msg=method)
        assert_allclose(scores[:, 1::2], se, rtol=0.01, err_msg=method)


def test_likelihood_ratio_tests(reference):
    checked = 0
    for name in CASES:
        case, fit = fitted(reference, name)
        for test in case["extra"].get("lr_tests", ()) if case["extra"] else ():
            if test["against"] in CASES:
                found = jaxirt.likelihood_ratio_test(fit, fitted(reference, test["against"])[1])
                assert_allclose(
                    found, [test["statistic"], test["df"], test["p"]], rtol=1e-3, atol=1e-9
                )
                checked += 1
    assert checked >= 3


@pytest.mark.slow
def test_exploratory_rotations(reference):
    case, fit = fitted(reference, "bfi_ne_efa2")
    check_fit(case, fit)
    for name in ("oblimin", "varimax", "varimax_kaiser"):
        expected = case["extra"]["rotation"][name]
        rotated = fit.rotate(name.removesuffix("_kaiser"), normalize=name.endswith("kaiser"))
        loadings = rotated.loadings()[["F1", "F2"]].to_numpy()
        sign = np.sign((loadings * expected["loadings"]).sum(0))
        assert_allclose(loadings * sign, expected["loadings"], atol=0.005)
        assert_allclose(
            rotated.correlations() * np.outer(sign, sign), expected["phi"] or np.eye(2), atol=0.005
        )


@pytest.mark.slow
def test_five_factors(reference):
    case, fit = fitted(reference, "bfi_cfa5")
    check_fit(case, fit, tolerance=0.5)
    (group,), sign = case["groups"], directions(case, fit)
    assert_allclose(
        fit.model.items.slope * sign, [item["a"] for item in group["items"]], atol=0.005
    )
    assert_allclose(fit.correlations() * np.outer(sign, sign), group["cov"], atol=0.005)
