import numpy as np
import pytest

import jaxirt


def test_each_person_is_predicted_once_by_a_fit_that_never_saw_them(scale):
    total, seen = [], []

    def fitter(data):
        fit, out = jaxirt.fit(data), data.frequency == 0
        assert fit.n_persons == 810 - out.sum()
        total.append(fit.log_likelihood(scale.table[out]).sum())
        seen.append(out)
        return fit

    result = jaxirt.cross_validate(scale.table, {"mine": fitter, "same": "graded"}, folds=3)
    assert (np.sum(seen, axis=0) == 1).all()
    assert result["loglik"].tolist() == pytest.approx([sum(total) / 810] * 2)


def test_the_only_person_to_choose_an_option_is_never_held_out(scale):
    table = scale.table.assign(q1=scale.table["q1"].clip(upper=2))
    table.loc[0, "q1"] = 3
    assert jaxirt.cross_validate(table, ["graded"])["n"].item() == 809


def test_models_of_different_events_are_refused(scale):
    def keyed(data):
        return jaxirt.fit(jaxirt.Responses(scale.table, key={"q1": 3}))

    with pytest.raises(ValueError, match="same answers"):
        jaxirt.cross_validate(scale.table, {"graded": "graded", "keyed": keyed})


@pytest.mark.slow
def test_all_models_know_peoples_groups_or_none(scale):
    data = jaxirt.Responses(scale.table.assign(g=scale.theta + np.arange(810) % 4 > 1.5), group="g")
    expected = jaxirt.cross_validate(scale.table, folds=2)
    assert jaxirt.cross_validate(data, folds=2).equals(expected)
    with pytest.raises(ValueError, match="Only some of the models"):
        jaxirt.cross_validate(data, {"graded": "graded", "own": jaxirt.fit_surprisal}, folds=2)
