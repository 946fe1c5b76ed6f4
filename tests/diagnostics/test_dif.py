import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxirt
from tests import oracles

SLOPE = np.array([[1.6], [1.2], [2.0], [1.0], [1.5], [1.1], [1.8], [1.3]])


def groups(seed, *, easier=(), n=500):
    """The focal group's trait is N(0.5, 1.3), and some items are 0.8 logits easier for it."""
    random, parts = np.random.default_rng(seed), {}
    for label, mean, sd in (("a", 0, 1), ("b", 0.5, 1.3**0.5)):
        felt = random.normal(mean, sd, (n, 1)) * SLOPE.T + random.logistic(size=(n, 8))
        felt[:, list(easier)] += 0.8 * (label == "b")
        parts[label] = pd.DataFrame(
            np.digitize(felt, [-1, 1]), columns=[f"q{j + 1}" for j in range(8)]
        )
    return pd.concat(parts, names=["g", "row"]).reset_index("g")


def test_reference(reference):
    case = json.loads((reference / "irt" / "cases" / "bfi_n_gender_invariant.json").read_text())
    data = jaxirt.read(reference / "irt" / case["data"], items=case["items"], group="gender")
    found, test = jaxirt.dif(data, anchors=case["items"][:4]), case["extra"]["lr_tests"][0]
    assert_allclose(
        found.loc["N5", ["statistic", "df", "p"]].astype(float),
        [test[k] for k in ("statistic", "df", "p")],
        rtol=1e-3,
    )


@pytest.mark.slow
def test_the_level_is_kept_and_nothing_compiles_again(traces, repeated):
    jaxirt.dif(groups(0), group="g")
    traces.clear()
    p = [jaxirt.dif(groups(seed), group="g")["p"] for seed in range(150)]
    assert 0.035 <= np.mean(np.less(p, 0.05)) <= 0.065 and not traces


def test_planted_dif_is_purified_away_and_equals_separate_fits():
    data = jaxirt.Responses(groups(1, easier=[0, 4], n=2000), group="g")
    found = jaxirt.dif(data)
    assert (
        found.index[found["flagged"]].tolist()
        == found.index[~found["anchor"]].tolist()
        == ["q1", "q5"]
    )
    anchors = found.index[found["anchor"]].tolist()
    baseline = jaxirt.fit(data, invariant=anchors)
    for item, invariant in (("q1", [*anchors, "q1"]), ("q2", anchors[1:])):
        test = jaxirt.likelihood_ratio_test(baseline, jaxirt.fit(data, invariant=invariant))
        assert_allclose(found.loc[item, ["statistic", "df"]].astype(float), test[:2], atol=1e-3)

    theta = np.random.default_rng(0).normal(0.5, 1.3**0.5, 100_000)
    gap = np.arange(3) @ (
        oracles.graded(1.6, [1.8, -0.2], theta) - oracles.graded(1.6, [1, -1], theta)
    )
    assert found.loc["q1", ["signed", "unsigned"]].tolist() == pytest.approx(
        [gap.mean()] * 2, abs=0.05
    )


def test_binary_rasch_items_have_one_degree_of_freedom():
    table = groups(2, easier=[4], n=2000)
    table.iloc[:, 1:] = table.iloc[:, 1:].clip(upper=1)
    found = jaxirt.dif(table, "rasch", group="g", anchors=["q1", "q8"])
    assert found["df"].dropna().tolist() == [1] * 6 and found["statistic"].idxmax() == "q5"


@pytest.mark.parametrize("recoded", [{0: 1}, {2: 1}, {1: 2}, {0: 1, 2: 1}])
def test_dif_that_empties_an_option_is_found_under_any_coding(recoded):
    table = groups(3)
    table["q1"] = np.where(table["g"] == "b", table["q1"].replace(recoded), table["q1"])
    found = jaxirt.dif(table, group="g")
    assert found.loc["q1", ["flagged", "anchor", "df"]].tolist() == [True, False, 3]

    data, anchors = jaxirt.Responses(table, group="g"), found.index[found["anchor"]].tolist()
    with pytest.warns(jaxirt.FitWarning, match="never chose"):
        free = jaxirt.fit(data, invariant=anchors)
    gain = free.loglik - jaxirt.fit(data, invariant=[*anchors, "q1"]).loglik
    assert_allclose(found.loc["q1", "statistic"], 2 * gain, atol=1e-2)

    turned = jaxirt.Responses(table.assign(q1=2 - table["q1"]), group="g", reverse=["q1"])
    assert_allclose(jaxirt.dif(turned).astype(float), found.astype(float), atol=1e-6)


@pytest.mark.slow
def test_options_that_are_empty_by_chance_keep_the_level(repeated):
    p = []
    for seed in range(150):
        table = groups(seed, n=200)
        # About one answer in each group moves up to a fourth option.
        rare = np.random.default_rng([seed, 1]).random(len(table)) < 0.012
        table["q1"] += rare & (table["q1"] == 2)
        p.append(jaxirt.dif(table, group="g", anchors=table.columns[2:]).loc["q1", "p"])
    assert np.isfinite(p).all() and np.mean(np.less(p, 0.05)) <= 0.08


@pytest.mark.slow
def test_an_empty_option_of_a_long_skewed_scale_counts_alike_at_either_end():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(8000, 1, 1)) * np.arange(11)
    logits = logits - 2 * np.cumsum(np.r_[0, np.linspace(1, 2.6, 10)])
    x = (logits + random.gumbel(size=(8000, 4, 11))).argmax(2)
    x[4000:, 0] = x[4000:, 0].clip(max=9)
    tables = (pd.DataFrame(y).assign(g=np.repeat(["a", "b"], 4000)) for y in (x, 10 - x))
    found = [jaxirt.dif(table, "gpcm", group="g", anchors=[1, 2, 3]) for table in tables]
    assert_allclose(*(x.loc[0, "statistic"] for x in found), atol=1e-2, equal_nan=False)


def test_anchors_must_link_the_groups():
    table = groups(3).assign(q8=lambda x: x["q8"].where(x["g"] == "a"))
    with pytest.raises(ValueError, match="No anchor links group 'b'"):
        jaxirt.dif(table, group="g", anchors=["q8"])


@pytest.mark.parametrize(
    "extra", [lambda x: x["q2"].where(x["g"] == "a"), lambda x: 1 * (x["g"] == "a")]
)
def test_an_item_that_cannot_be_tested_is_named(extra):
    table = groups(3).assign(extra=extra)
    with pytest.warns(jaxirt.FitWarning, match="'extra' cannot be tested"):
        found = jaxirt.dif(table, group="g")
    assert found.index[found["p"].isna()].tolist() == ["extra"]
    assert found.drop("extra").equals(jaxirt.dif(groups(3), group="g"))


@pytest.mark.slow
@pytest.mark.parametrize("anchors", [None, ["q1", "q2"]])
def test_an_item_that_is_a_step_in_one_group_spoils_no_other_test(anchors):
    table = groups(3)
    step = np.digitize(table.iloc[:, 1:].sum(axis=1), [7, 11])
    stepped = table.assign(extra=np.where(table["g"] == "b", step, groups(4)["q1"]))
    with pytest.warns(jaxirt.FitWarning, match="'extra' cannot be tested.*without bound"):
        found = jaxirt.dif(stepped, group="g", anchors=anchors)
    assert not found.loc["extra", "anchor"] and np.isnan(found.loc["extra", "p"])
    assert found.drop("extra").equals(jaxirt.dif(table, group="g", anchors=anchors))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": None}, "'g' holds"),
        ({"anchors": []}, "at least one item"),
        ({"model": "3pl"}, "model must"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        jaxirt.dif(groups(0), **{"group": "g"} | options)


def test_an_anchor_that_varies_in_no_group_links_none():
    with pytest.raises(ValueError, match="No anchor links group 'b'"):
        jaxirt.dif(groups(3).assign(z=lambda x: 1 * (x["g"] == "a")), group="g", anchors=["z"])
