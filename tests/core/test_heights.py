import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax, logsumexp, softmax

from jaxirt import core
from jaxirt.core.heights import FEWEST, each_person


@jax.jit
def value_gradient_and_curvature(table, data, direction):
    def total(table):
        def own(chunk):
            return each_person(lambda x: x.log_unit + jnp.log(x.area), data.lookup(table), chunk)

        return data.map(own).sum()

    (value, gradient), (_, curvature) = jax.jvp(jax.value_and_grad(total), (table,), (direction,))
    return value, gradient, curvature


@pytest.mark.parametrize(("sharpness", "underflows"), [(1, False), (60, False), (200, True)])
def test_products_agree_with_logarithms_even_where_they_underflow(sharpness, underflows):
    random = np.random.default_rng(0)
    answers = random.integers(-1, 3, (2 * FEWEST, 7))
    table, direction = random.normal(size=(2, 7, 3, 5))
    table = log_softmax(sharpness * table, axis=1)
    data = core.patterns(answers, 3, chunk_size=FEWEST)
    value, gradient, curvature = value_gradient_and_curvature(table, data, direction)

    chosen = answers[..., None] == np.arange(3)
    log_joint, change = (np.einsum("njk,jkq->nq", chosen, x) for x in (table, direction))
    each, posterior = logsumexp(log_joint, axis=1), softmax(log_joint, axis=1)
    assert (np.exp(each).min() == 0) == underflows
    moved = posterior * (change - (posterior * change).sum(1, keepdims=True))
    assert_allclose(value, each.sum(), rtol=1e-13)
    assert_allclose(gradient, np.einsum("njk,nq->jkq", chosen, posterior), atol=1e-9)
    assert_allclose(curvature, np.einsum("njk,nq->jkq", chosen, moved), atol=1e-9)
