"""One contract for every family."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline
from scipy.special import expit, softmax

from jaxirt import core
from tests import oracles

BASIS = core.Basis(5, 4)


def binary(start):
    return start._replace(mask=start.mask.at[:, 2:].set(False))


def spline(start):
    wave = jnp.sin(jnp.arange(5.0))[None, None]
    return core.Spline(start.intercept[..., None] * wave, start.mask, BASIS)


FAMILIES = {
    "graded": core.Graded.initial,
    "probit": lambda start: core.Graded.initial(start, "probit"),
    "3pl": lambda start: core.Asymptotic.initial(binary(start)),
    "4pl probit": lambda start: core.Asymptotic.initial(binary(start), "probit", ceiling=True),
    "gpcm": core.PartialCredit.initial,
    "nominal": core.Nominal.initial,
    "spline": spline,
    "bent": lambda start: core.Bent(core.Graded.initial(start), spline(start), start.mask),
    "mixed": lambda start: core.Mixed(
        (core.Graded.initial(start), core.Nominal.initial(start)),
        jnp.arange(len(start.mask)) % 2,
        start.mask,
    ),
}
every_family = pytest.mark.parametrize("family", FAMILIES)


def make(family, seed=0, width=4):
    """Three items of 4, 2 and 3 options, padded to `width`."""
    random = np.random.default_rng(seed)
    mask = np.arange(width) < np.array([[4], [2], [3]])
    slope = random.uniform(0.5, 2, (3, 1)) * np.array([[1], [-1], [1]])
    intercept = 1.5 - random.uniform(0.3, 1.5, (3, 3)).cumsum(1)
    intercept = np.pad(intercept, ((0, 0), (0, width - 4)), constant_values=7.0)
    ranks = np.tile(np.arange(width), (3, 1))
    fields = slope, intercept, mask / mask.sum(1, keepdims=True), ranks, mask, np.eye(1)
    return FAMILIES[family](core.Start(*map(jnp.asarray, fields)))


def points(family, count=7):
    return jnp.linspace(3, 97, count) if family == "spline" else jnp.linspace(-3, 3, count)


probabilities = eqx.filter_jit(lambda items, theta: items.probabilities(theta[:, None]))
surprisals = eqx.filter_jit(core.surprisals)
arc_length = eqx.filter_jit(core.arc_length)


@every_family
@given(seed=st.integers(0, 1000))
def test_probabilities_sum_to_one(family, seed):
    p = probabilities(make(family, seed), points(family))
    assert (p >= 0).all()
    assert_allclose(p.sum(1), 1, atol=1e-12)


@every_family
@given(seed=st.integers(0, 1000))
def test_padding_changes_neither_curves_nor_scope(family, seed):
    narrow, wide, theta = make(family, seed), make(family, seed, width=6), points(family)
    assert_allclose(probabilities(wide, theta)[:, :4], probabilities(narrow, theta), atol=1e-12)
    assert_allclose(arc_length(wide, theta), arc_length(narrow, theta), atol=1e-12)


@every_family
def test_derivatives_and_information_match_finite_differences(family):
    items, theta, h = make(family), points(family) + 0.1, 1e-4
    _, slope, curvature = surprisals(items, theta, 2)
    low, high = surprisals(items, theta - h, 2), surprisals(items, theta + h, 2)
    assert_allclose(slope, (high[0] - low[0]) / (2 * h), atol=1e-6)
    assert_allclose(curvature, (high[1] - low[1]) / (2 * h), atol=1e-6)
    p = np.asarray(probabilities(items, theta))
    dp = (probabilities(items, theta + h) - probabilities(items, theta - h)) / (2 * h)
    information = jax.jit(core.information)(items, theta[:, None])[..., 0, 0]
    assert_allclose(information, (dp**2 / np.where(p > 0, p, 1)).sum(1), atol=1e-6)


def test_a_logistic_curve_has_its_derivatives_at_its_very_centre_and_in_its_tails():
    item = core.Graded(jnp.ones((1, 1)), jnp.zeros((1, 1)), jnp.ones((1, 2), bool))
    theta = np.array([-700, -30, -1, 0, 1, 30, 700.0])
    p, q = expit(theta), expit(-theta)
    found = [x[0, 1] for x in surprisals(item, theta, 3)]
    assert_allclose(found, [np.logaddexp(0, -theta), -q, p * q, p * q * (q - p)], atol=1e-15)


@every_family
def test_the_gradient_of_the_likelihood_is_right_and_names_the_used_coefficients(family):
    items = make(family)
    answers = np.array([[0, 0, 0], [1, 1, 1], [2, -1, 2], [3, 1, -1], [3, 0, 1]])
    answers = np.minimum(answers, np.asarray(items.mask).sum(1) - 1)
    data, grid = core.patterns(answers, 4), core.normal_grid(32)
    if family == "spline":
        grid = core.Grid(50 + 7 * grid.nodes, grid.log_weights)

    @jax.jit
    def loglik(x):
        return core.log_likelihood(
            core.Model.standard(items.with_coefficients(x.reshape(3, -1))), data, grid
        )

    x = np.asarray(items.coefficients()).ravel()
    gradient = jax.jit(jax.grad(loglik))(x)
    assert_allclose(gradient, oracles.jacobian(loglik, x), atol=1e-7)
    assert ((np.abs(gradient) > 1e-14) == items.used().ravel()).all()


@every_family
def test_chosen_options_are_those_of_the_table(family):
    items, theta = make(family), points(family, 6)
    answers = np.array([[1, 0], [-1, 1], [0, 1]])
    table = np.log(probabilities(items, theta)[:, :2]).reshape(3, 2, 2, 3)
    expected = table[np.arange(3)[:, None], answers, np.arange(2)] * (answers >= 0)[..., None]
    found = eqx.filter_jit(items.log_chosen)(theta.reshape(2, 3, 1), answers)
    assert_allclose(found, expected, atol=1e-12)


@every_family
def test_vmap_equals_a_loop(family):
    each, theta = [make(family, seed) for seed in range(3)], points(family)
    stacked = jax.tree.map(lambda *x: jnp.stack(x), *each)
    together = jax.vmap(probabilities, (0, None))(stacked, theta)
    assert_allclose(together, [probabilities(items, theta) for items in each], atol=1e-14)


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "spline"])
def test_far_tails_stay_finite(family):
    assert np.isfinite(surprisals(make(family), jnp.array([-300.0, 0.0, 300.0]), 2)).all()


def test_graded_is_a_difference_of_logistic_curves():
    items, theta = make("graded"), points("graded")
    expected = oracles.graded(float(items.slope[0, 0]), items.intercept[0], np.asarray(theta))
    assert_allclose(probabilities(items, theta)[0], expected, atol=1e-14)


@pytest.mark.parametrize(("size", "order"), [(2, 2), (5, 2), (4, 4), (7, 5)])
def test_splines_match_scipy(size, order):
    index, random = np.linspace(0, 100, 41), np.random.default_rng(0)
    knots = np.r_[[0] * (order - 1), np.linspace(0, 100, size - order + 2), [100] * (order - 1)]
    coefficients = random.normal(size=(size, 3))
    coefficients -= coefficients.mean(1, keepdims=True)
    items = core.Spline.from_logit_coefficients(
        jnp.array(coefficients[None]), jnp.ones((1, 3), bool), order
    )
    expected = softmax(BSpline(knots, coefficients, order - 1)(index), axis=1)
    assert_allclose(probabilities(items, index)[0].T, expected, atol=1e-12)
    assert_allclose(items.logit_coefficients()[0], coefficients, atol=1e-12)


class Warped(core.Items):
    """The same curves along `theta = x + strength x^3`."""

    inner: core.Items
    strength: jax.Array
    mask: jax.Array

    def log_probabilities(self, theta):
        return self.inner.log_probabilities(theta + self.strength * theta**3)


@given(seed=st.integers(0, 1000), strength=st.floats(0.1, 2))
def test_scope_ignores_a_monotone_change_of_the_index(seed, strength):
    items, line = make("bent", seed), jnp.linspace(-1, 1, 2001)
    warped = arc_length(Warped(items, jnp.array(strength), items.mask), line)[-1]
    assert_allclose(warped, arc_length(items, (1 + strength) * line)[-1], rtol=1e-5)


def test_scope_is_the_length_of_the_polygon_and_has_a_gradient_at_rest():
    items, mesh = make("graded"), jnp.linspace(-2, 2, 2001)
    steps = np.diff(surprisals(items, mesh)[0])
    assert_allclose(arc_length(items, mesh)[-1], np.sqrt((steps**2).sum((0, 1))).sum(), rtol=1e-6)
    by_item = jax.jit(core.item_arc_lengths)(items, mesh)[:, -1]
    assert_allclose(by_item, np.sqrt((steps**2).sum(1)).sum(1), rtol=1e-6)
    flat = eqx.tree_at(lambda x: x.slope, items, 0 * items.slope)
    assert np.isfinite(eqx.filter_grad(lambda x: arc_length(x, mesh)[-1])(flat).slope).all()


@every_family
def test_samples_follow_the_probabilities(family):
    items, theta = make(family), points(family)[4:5]
    answers = jax.jit(core.sample)(items, jnp.tile(theta, (40_000, 1)), key=jax.random.key(0))
    shares = (np.asarray(answers)[..., None] == np.arange(4)).mean(0)
    assert_allclose(shares, probabilities(items, theta)[..., 0], atol=0.01)
