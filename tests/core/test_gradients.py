"""The core under jit, vmap and grad, against central differences."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxirt import core
from tests import oracles

TRUTH = oracles.simulate(300, 4, 3, seed=1)
ANSWERS, MASK = TRUTH.table.to_numpy(), np.ones((4, 3), bool)
START = np.column_stack([TRUTH.slope, TRUTH.intercept])


def model(coefficients):
    return core.Model.standard(
        core.Graded(coefficients[:, :1], coefficients[:, 1:], jnp.array(MASK))
    )


def mixed():
    """People without an extreme pattern, whose ML scores are finite."""
    return core.patterns(ANSWERS[np.ptp(ANSWERS, axis=1) == 2][:20], 3)


def two_factors(c):
    items = core.Graded(jnp.column_stack([c[:, 0], c[::-1, 0] / 2]), c[:, 1:], jnp.array(MASK))
    return core.Model.standard(items, 2)


def modes(c, method):
    return jnp.stack(core.modal_scores(model(c), mixed(), jnp.linspace(-6, 6, 64), method))


QUANTITIES = {
    "likelihood": lambda c: core.log_likelihood(model(c), mixed(), core.normal_grid(32)),
    "information": lambda c: core.information(model(c).items, jnp.linspace(-2, 2, 5)[:, None]),
    "scope": lambda c: core.arc_length(model(c).items, jnp.linspace(-2, 2, 50)),
    "entropy": lambda c: core.entropy(model(c).items, jnp.linspace(-2, 2, 5)),
    "eap": lambda c: jnp.stack(core.eap(model(c), mixed(), core.normal_grid(32))),
    "ml": lambda c: modes(c, "ml"),
    "wle": lambda c: modes(c, "wle"),
    "joint map": lambda c: jnp.stack(core.joint_modal_scores(two_factors(c), mixed(), "map")),
}


def check(function, x, directions, *, step, rtol):
    """Compare directional derivatives, with every point in one vmapped call."""
    points = np.concatenate([x[None], x + step * directions, x - step * directions])
    values, gradients = jax.jit(jax.vmap(jax.value_and_grad(function)))(points)
    expected = np.subtract(*np.split(np.asarray(values[1:]), 2)) / (2 * step)
    found = (directions * np.asarray(gradients[:1])).reshape(len(directions), -1).sum(1)
    assert np.abs(expected).min() > 1e-5
    assert_allclose(found, expected, rtol=rtol)


@pytest.mark.parametrize("name", QUANTITIES)
def test_by_the_items_coefficients(name):
    directions = np.random.default_rng(0).normal(size=(3, *START.shape))
    check(lambda c: jnp.sin(QUANTITIES[name](c)).sum(), START, directions, step=1e-4, rtol=1e-4)


def test_a_persons_influence_on_a_slope_and_on_the_maximum():
    def fitted(weights):
        data = core.patterns(ANSWERS, 3, weights=weights)
        best, solution = core.calibrate(model(jnp.array(START)), data, core.normal_grid(32))
        return best.items.slope[2, 0] + solution.value / 300

    check(fitted, np.ones(300), np.eye(300)[:4], step=0.1, rtol=2e-3)


def test_an_optimum_has_second_derivatives_too():
    def root(a):
        """The minimum of exp(x) - a x lies at ln(a)."""
        objective = jax.tree_util.Partial(lambda a, x: (jnp.exp(x) - a * x).sum(), a)
        held = jax.lax.stop_gradient(objective)
        best = core.minimize(
            held, lambda x: jnp.eye(1), jnp.zeros(1), tolerance=1e-15, max_evaluations=50
        )
        return core.stationary(objective, best).x[0]

    assert jax.jit(jax.hessian(root))(2.0) == pytest.approx(-0.25)


def test_a_fit_is_one_program_that_never_calls_the_host():
    data, grid = core.patterns(ANSWERS, 3), core.normal_grid(32)
    text = jax.jit(core.calibrate).lower(model(jnp.array(START)), data, grid).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert "while" in text and "callback" not in text and "outfeed" not in text
    assert products and all("HIGHEST" in line for line in products)
