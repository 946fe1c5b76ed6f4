import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from jaxirt.core import jpd
from jaxirt.core.jpd.special import log, log1p, stirling

COUNTS = np.arange(10_001.0)


@pytest.fixture(autouse=True)
def double():
    with jax.enable_x64(True):
        yield


def root(*values):
    return np.arcsinh(np.sqrt(values))


@pytest.mark.parametrize(
    ("family", "extra", "mass"),
    [
        (jpd.Poisson(), root(), stats.poisson(4).pmf),
        (jpd.NegativeBinomial(), root(2), stats.nbinom(0.5, 1 / 9).pmf),
        (jpd.NegativeBinomial(), root(0), stats.poisson(4).pmf),
        (jpd.PIG(), root(0), stats.poisson(4).pmf),
        (jpd.PIG(), root(3), None),
        (
            jpd.ZeroInflated(jpd.Poisson()),
            root(1),
            lambda y: (stats.poisson.pmf(y, 4) + (y == 0)) / 2,
        ),
        (
            jpd.ZeroInflated(jpd.NegativeBinomial()),
            root(2, 1),
            lambda y: (stats.nbinom.pmf(y, 0.5, 1 / 9) + (y == 0)) / 2,
        ),
    ],
)
def test_count_families_sum_to_one(family, extra, mass):
    found = np.exp(jax.jit(jpd.Family.log_prob)(family, COUNTS, np.log(4) + 0 * COUNTS, extra))
    assert found.sum() == pytest.approx(1, abs=1e-9)
    if mass:
        assert_allclose(found, mass(COUNTS), atol=1e-9)
    else:
        assert_allclose([found @ COUNTS, found @ (COUNTS - 4) ** 2], [4, 4 + 3 * 16], rtol=1e-8)


@pytest.mark.parametrize("eta", [-800.0, -1.0, 0.0, 30.0])
def test_binary_and_ordinal_families_sum_to_one(eta):
    cuts, y = np.array([-1.0, 0.0, 2.0]), np.arange(4.0)
    ordinal = np.asarray(
        jax.jit(jpd.Ordinal().log_prob)(y, eta + 0 * y, np.append(cuts, [1e9] * 2))
    )
    binary = np.asarray(jax.jit(jpd.Bernoulli().log_prob)(y[:2], eta + 0 * y[:2], root()))
    assert np.isfinite([*ordinal, *binary]).all()
    assert_allclose(np.exp(ordinal).cumsum(), [*special.expit(cuts - eta), 1], atol=1e-14)
    assert_allclose(np.exp(binary), special.expit([-eta, eta]), atol=1e-14)


def mixture(y, eta, u):
    """PIG's log mass and gradient, by integrating the Poisson over its inverse Gaussian."""
    s, t = np.sinh(u) ** 2, np.linspace(-30, 20, 400_001)
    mean, spread = np.exp(eta + t), np.cosh(t) - 1
    logs = (
        y * (eta + t) - mean - special.gammaln(y + 1) - spread / s - (t + np.log(2 * np.pi * s)) / 2
    )
    total = np.log(integrate.trapezoid(np.exp(logs - logs.max()), t)) + logs.max()
    posterior = special.softmax(logs)
    return total, posterior @ (y - mean), posterior @ (spread / s**2 - 0.5 / s) * np.sinh(2 * u)


def test_pig_and_its_gradient_are_right_up_to_ten_thousand():
    grid = [(0, 1, 2, 16, 17, 80, 10_000), np.log([0.05, 9000]), root(0.01, 600)]
    points = np.array(list(itertools.product(*grid)))
    evaluate = jax.jit(jax.vmap(jax.value_and_grad(jpd.PIG().kernel, (1, 2))))
    value, gradient = evaluate(*points.T)
    expected = np.array([mixture(*point) for point in points])
    assert_allclose(np.column_stack([value, *gradient]), expected, rtol=1e-7, atol=1e-7)


def test_special_functions():
    x = np.geomspace(1e-12, 1e12, 501)
    logs, near_one = jax.jit(lambda x: (log(x), log1p(x)))(x)
    assert_allclose([logs, near_one], [np.log(x), np.log1p(x)], rtol=1e-14)
    x = np.geomspace(1e-3, 1e3, 50)
    expected = [
        special.gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2,
        special.digamma(x) - np.log(x) + 0.5 / x,
        special.polygamma(1, x) - 1 / x - 0.5 / x**2,
    ]
    found = jax.jit(lambda x: [stirling(x, order) for order in range(3)])(x)
    assert_allclose(found, expected, rtol=1e-10, atol=1e-11)


@pytest.fixture(scope="module")
def model():
    """Five Gaussian columns, stored out of order, with unrelated regressions."""
    random, columns = np.random.default_rng(0), np.array([3, 0, 4, 1, 2])
    bits = np.arange(16)[:, None] >> np.arange(4) & 1
    slopes = random.normal(size=(5, 16, 5)) * [np.insert(bits, j, 0, 1) for j in columns]
    parts = random.normal(size=(5, 16)), slopes, random.normal(size=(5, 16, 1)), np.zeros((5, 0))
    return jpd.Density(
        (jpd.Conditionals(jpd.Gaussian(), columns, *parts),), np.zeros(5, bool), True
    )


def test_the_recursion_equals_brute_force_over_all_orders(model):
    x, (group,) = np.random.default_rng(1).normal(size=(6, 5)), model.groups
    terms = {
        (j, frozenset(np.flatnonzero(slopes))): stats.norm.logpdf(
            x[:, j], b + x @ slopes, np.exp(v / 2)
        )
        for j, *column in zip(
            group.columns, group.intercept, group.slopes, group.extra, strict=True
        )
        for b, slopes, v in zip(*column, strict=True)
    }
    sums = [
        sum(terms[j, frozenset(order[:k])] for k, j in enumerate(order))
        for order in itertools.permutations(range(5))
    ]
    expected = np.mean(sums, 0), np.std(sums, 0, ddof=1)
    assert_allclose(jax.jit(jpd.log_density)(model, x), expected, rtol=1e-12)
    with jax.enable_x64(False):
        single = jax.jit(jpd.log_density)(model, x)
    assert single.log_density.dtype == np.float32
    assert_allclose(single, expected, rtol=1e-4)


def test_the_density_composes_with_vmap_and_grad(model):
    def total(x):
        return jnp.sum(sum(jpd.log_density(model, x[None])))

    x = np.random.default_rng(2).normal(size=5) + 1e-6 * np.vstack([np.eye(5), -np.eye(5)])
    values, gradients = map(np.asarray, jax.jit(jax.vmap(jax.value_and_grad(total)))(x))
    assert_allclose(gradients.mean(0), (values[:5] - values[5:]) / 2e-6, rtol=1e-6)
