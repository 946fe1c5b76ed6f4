import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import rankdata

from jaxirt import core
from jaxirt.core.minima import find_minima

search = jax.jit(find_minima, static_argnums=2)


@given(seed=st.integers(0, 1000))
def test_minima_of_random_waves_match_a_dense_search(seed):
    random = np.random.default_rng(seed)
    frequency = np.arange(1, 4)[:, None, None]
    height, phase = random.normal(size=(3, 1, 20)), random.uniform(0, 7, (3, 1, 20))

    def wave(x, order=0):
        angle = frequency * x[:, None] + phase + order * np.pi / 2
        return (height * frequency**order * np.sin(angle)).sum(0)

    mesh, dense = np.linspace(0, 5, 201), np.linspace(0, 5, 50_001)
    curves, values = np.stack([wave(mesh, order) for order in range(3)]), wave(dense)
    walled = np.pad(values, ((1, 1), (0, 0)), constant_values=np.inf)
    dips = (values < walled[:-2]) & (values < walled[2:])
    best, several = search(mesh, curves, 1), search(mesh, curves, 4)
    assert_allclose(best.value[:, 0], values.min(0), atol=1e-6)
    assert_allclose(best.place[:, 0], dense[values.argmin(0)], atol=1e-4)
    for person in np.flatnonzero(best.found == dips.sum(0)):
        expected = np.sort(values[dips[:, person], person])[:4]
        assert_allclose(several.value[person, : len(expected)], expected, atol=1e-6)
    # A dip narrower than a cell can go uncounted.
    assert (best.found == dips.sum(0)).mean() >= 0.95


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(1, 3)), min_size=8, max_size=8))
def test_percent_ranks_count_weights_as_repeats(rows):
    scores, weights = np.array(rows).T
    ranks = jax.jit(core.percent_ranks)(scores.astype(float), weights.astype(float))
    expected = 100 * (rankdata(np.repeat(scores, weights)) - 0.5) / weights.sum()
    assert_allclose(np.repeat(ranks, weights), expected)
