import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import jaxirt
from jaxirt.diagnostics.comparison import compare_scores


def test_the_tables_equal_those_of_pandas(scale, graded):
    total, theta = scale.table.sum(axis=1), graded.score()["theta"]
    scores = {"sum": total[::-1], "fit": graded, "table": graded.score(), "array": theta.to_numpy()}
    found = compare_scores(scores, scale.table)
    both = pd.concat([total, theta, theta, theta, scale.table], axis=1, ignore_index=True).round(10)
    assert_allclose(found.spearman, both.corr("spearman").iloc[:, :4], atol=1e-9)
    assert_allclose(found.kendall, both.corr("kendall").iloc[:, :4], atol=1e-9)
    assert list(found.spearman.index) == [*scores, *scale.table] and "q1" in repr(found)
    row = found.summary.loc["sum", ["n", "mean", "sd", "skewness", "kurtosis", "max", "distinct"]]
    moments = total.mean(), np.std(total), stats.skew(total), stats.kurtosis(total)
    assert_allclose(row.astype(float), [810, *moments, total.max(), total.nunique()])


@pytest.mark.parametrize(("name", "law"), [("weibull", stats.weibull_min), ("gamma", stats.gamma)])
def test_entropy_is_that_of_the_likelier_fit(name, law):
    x = law(2.5).rvs(5000, random_state=0)
    found = compare_scores({"x": x}).summary.loc["x"]
    x = np.sort(10 * (x - x.min()) / np.ptp(x))
    x[0] = x[1] / 2
    assert found["entropy_from"] == name
    assert found["entropy"] == pytest.approx(law(*law.fit(x, floc=0)).entropy(), abs=1e-4)


def test_divergence_and_scores_with_little_in_them():
    scores = {"even": np.arange(100), "ends": np.arange(100) % 2, "flat": np.ones(100)}
    summary = compare_scores(scores | {"none": np.full(100, np.nan)}).summary
    assert_allclose(summary["divergence"], [0, 4, 9, np.nan], atol=1e-12)
    assert list(summary["n"]) == [100, 100, 100, 0]
    with pytest.raises(ValueError, match="'short' needs a value"):
        compare_scores(scores | {"short": [1, 2]})


def test_frequencies_stand_for_people(scale):
    table = scale.table.iloc[:, :3]
    patterns = table.value_counts().reset_index(name="n")
    total = patterns.iloc[:, :3].sum(axis=1)
    counted = compare_scores({"sum": total}, jaxirt.Responses(patterns, frequency="n"))
    plain = compare_scores({"sum": table.sum(axis=1)}, table)
    assert_frame_equal(counted.summary, plain.summary)
    assert_frame_equal(counted.kendall, plain.kendall)
