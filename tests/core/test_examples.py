"""The examples of docs/core.md do what they say."""

import itertools

import jax
import numpy as np
import pytest

import jaxirt
from tests.test_manual import run


@pytest.fixture(scope="module")
def page():
    return run("docs/core.md")


def test_influence_predicts_the_change_from_counting_a_person_twice_and_leaving_them_out(page):
    table, who = page["table"], page["most_influential"]

    def slope(times):
        data = jaxirt.Responses(
            table.assign(n=np.where(table.index == who, times, 1)), frequency="n"
        )
        return jaxirt.fit(data).model.items.slope[2, 0]

    influence = np.asarray(page["influence"])[table.index.get_loc(who)]
    assert influence == pytest.approx((slope(2) - slope(0)) / 2, rel=0.01)
    se = jaxirt.fit(table).parameters().query("item == 'sleep' and parameter == 'slope'")["se"]
    assert page["robust_se"] == pytest.approx(se.item(), rel=0.1)


def test_the_short_form_is_the_best_of_all_sets_of_three(page):
    information = jaxirt.fit(page["table"]).information(np.linspace(1, 2, 11))
    sets = map(list, itertools.combinations(information.columns, 3))
    best = min(sets, key=lambda names: (1 / (1 + information[names].sum(axis=1))).mean())
    assert set(page["short_form"]) == set(best)


def test_the_network_learns_the_square(page):
    features, losses = np.asarray(page["features"]), np.asarray(page["losses"])
    predicted = jax.jit(jax.vmap(page["trained"].network))(features)
    assert np.corrcoef(predicted[:, 0], features[:, 0] ** 2)[0, 1] > 0.95
    assert losses[-20:].mean() < losses[:5].mean() - 1
