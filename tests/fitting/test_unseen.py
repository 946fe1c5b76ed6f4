"""Options and items that one group never saw, and answers without an order."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import jaxirt
from tests import oracles

SLOPE = np.array([[1.6], [1.2], [2.0], [1.0], [1.5], [1.1]])
GAPS = {
    "lowest": {0: 1},
    "middle": {1: 0},
    "highest": {2: 1},
    "all but one": {0: 1, 2: 1},
    "the item": dict.fromkeys(range(3), np.nan),
}


@pytest.fixture(scope="module")
def halves():
    return [oracles.simulate_factors(3000, SLOPE, [[1]], seed=seed).table for seed in (0, 1)]


def grouped(first, second):
    table = pd.concat([first.assign(sex="f"), second.assign(sex="m")], ignore_index=True)
    return jaxirt.Responses(table, group="sex")


@pytest.mark.filterwarnings("ignore:Options that nobody chose")
@pytest.mark.parametrize("model", ["graded", "nominal"])
@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.slow
def test_free_groups_equal_separate_fits(halves, gap, model):
    first, second = halves[0], halves[1].replace({"q6": GAPS[gap]})
    with pytest.warns(jaxirt.FitWarning, match="of 'q6' in group 'm'"):
        fit = jaxirt.fit(grouped(first, second), model, invariant=[])
    # An item without variation says nothing, and neither does one that nobody answered.
    idle = second["q6"].nunique() < 2
    own = second.assign(q6=halves[1]["q6"].where(second.index < 0)) if idle else second
    apart = jaxirt.fit(first, model), jaxirt.fit(own.dropna(axis=1), model)
    assert fit.converged and fit.n_parameters == sum(x.n_parameters for x in apart)
    assert fit.loglik == pytest.approx(sum(x.loglik for x in apart), abs=1e-4)
    assert_allclose(fit.score().iloc[3000:], apart[1].score(), atol=1e-3)
    ours, theirs = (x.parameters().query("item == 'q6'") for x in (fit, apart[1]))
    ours = ours.query("group == 'm'").dropna(subset="estimate")
    if model == "graded" or gap == "highest":
        distinct = ours.drop_duplicates(["parameter", "estimate"])
        assert_allclose(distinct[["estimate", "se"]], theirs[["estimate", "se"]], atol=2e-3)
    for model, table in ((fit, halves[1].assign(sex="m")), (fit.group("m"), halves[1])):
        with pytest.raises(ValueError, match=r"'q6' has the answer .* nobody in group 'm' chose"):
            model.score(table)


def test_an_invariant_item_takes_its_parameters_from_the_other_group(halves):
    fit = jaxirt.fit(grouped(halves[0], halves[1].assign(q6=np.nan, q5=halves[1]["q5"].clip(1))))
    assert fit.converged and fit.n_parameters == 18 + 2
    assert fit.score(halves[1].assign(sex="m")).notna().all().all()


def test_groups_without_an_item_in_common_are_refused(halves):
    data = grouped(halves[0].iloc[:, :3], halves[1].iloc[:, 3:])
    with pytest.raises(ValueError, match="No invariant item links group 'm' to group 'f'"):
        jaxirt.fit(data)


def test_a_constrained_item_cannot_lose_an_option(halves):
    data = grouped(halves[0], halves[1].replace({"q6": {2: 1}}))
    with pytest.raises(ValueError, match="group 'm' answered 2 to 'q6'"):
        jaxirt.fit(data, invariant=[], fixed={("q6", "intercept", "0|1"): 1.0})


def test_words_without_an_order_fit_as_their_true_order_does():
    random = np.random.default_rng(0)
    theta = random.normal(size=3000)
    p = softmax([0 * theta, 0.5 + 1.2 * theta, 2.2 * theta - 1], axis=0)
    numbers = pd.DataFrame({f"q{j + 1}": oracles.draw(p, random) for j in range(6)})
    words = numbers.apply(lambda x: random.permutation(["bus", "car", "foot"])[x])
    fit, known = jaxirt.fit(words, "nominal"), jaxirt.fit(numbers, "nominal")
    assert fit.converged and fit.loglik == pytest.approx(known.loglik, abs=1e-6)
    assert_allclose(fit.score().abs(), known.score().abs(), atol=1e-6)
    assert_allclose(fit.score(words), fit.score())
    with pytest.raises(ValueError, match="give their order"):
        jaxirt.fit(words)
