import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import entropy

import jaxirt


def by_hand(table, first, second):
    counts = pd.crosstab(table[first], table[second]).to_numpy()
    joint = entropy(counts.ravel())
    return joint, entropy(counts.sum(0)) + entropy(counts.sum(1)) - joint


@pytest.mark.parametrize("name", ["bfiN", "quant13b"])
def test_reference(reference, name):
    found = jaxirt.mutual_entropy(jaxirt.read(reference / "surprisal" / f"{name}_data.csv"))
    expected = pd.read_csv(reference / "surprisal" / f"{name}_mutual_entropy_nats.csv")
    assert_allclose(found, expected.select_dtypes("number"), atol=1e-10)


def test_groups_and_missing_answers(scale, graded):
    table = scale.table.mask(np.random.default_rng(0).random(scale.table.shape) < 0.1)
    mutual, joint = jaxirt.mutual_entropy(table, by=graded), jaxirt.joint_entropy(table, by=graded)
    rank = (graded.score(table, method="index")["index"].round(9).rank() - 0.5) / len(table)
    for group, rows in {
        "all": table,
        "0-20%": table[rank < 0.2],
        "80-100%": table[rank >= 0.8],
    }.items():
        found = joint.loc[(group, "q1"), "q4"], mutual.loc[(group, "q1"), "q4"]
        assert found == pytest.approx(by_hand(rows, "q1", "q4"))
    assert np.isfinite(mutual).all().all()


def test_scores_are_matched_by_id(scale, graded):
    theta = graded.score()["theta"]
    shuffled = jaxirt.mutual_entropy(scale.table, by=theta.sort_values())
    assert shuffled.equals(jaxirt.mutual_entropy(scale.table, by=theta))


def test_pairs_that_nobody_answered_and_groups_emptied_by_ties():
    table = pd.DataFrame({"a": [0, 1, None, None], "b": [None, None, 0, 1], "c": [1, 1, 1, 1]})
    found = jaxirt.mutual_entropy(table, by=[7, 7, 7, 7], base=2)
    assert found.index.unique("group").tolist() == ["all", "40-60%"]
    assert_allclose(found.loc[("all", "a")], [1, np.nan, 0], atol=1e-12)


@pytest.mark.slow
def test_the_bootstrap_tells_dependence_from_bias(scale, graded):
    clean = jaxirt.mutual_entropy_test(scale.table, by=graded, replications=199).loc["within"]
    assert (clean["observed"] > 0.01).all() and abs(clean["excess"].mean()) < 0.003
    assert (clean["p"] < 0.05).mean() < 0.15
    copies = np.random.default_rng(0).random(810) < 0.3
    table = scale.table.assign(q2=scale.table["q1"].where(copies, scale.table["q2"]))
    planted = jaxirt.mutual_entropy_test(table, by=jaxirt.fit(table), replications=199).loc[
        "within"
    ]
    assert planted["excess"].idxmax() == ("q1", "q2") and planted["p"].min() == 1 / 200


def test_too_many_cells_are_refused():
    with pytest.raises(ValueError, match="limit"):
        jaxirt.mutual_entropy(np.tile(np.arange(10)[:, None], (1, 600)))


def test_a_row_without_answers_needs_no_score(scale):
    table = scale.table.mask(np.arange(810)[:, None].repeat(9, 1) == 5)
    total = table.sum(axis=1, min_count=1)
    expected = jaxirt.mutual_entropy(table, by=total)
    assert jaxirt.mutual_entropy(table, by=total.dropna()).equals(expected)
