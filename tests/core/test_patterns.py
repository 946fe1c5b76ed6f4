import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from jaxirt import core
from jaxirt.core.forms.bundles import Bundles, fastest_form
from jaxirt.core.forms.one_hot import OneHot


@jax.jit
def sums(data, table, values):
    lookup = data.lookup(table)
    tallies = data.sum(lambda chunk, own: chunk.tally(own.T), values)
    by_person = data.map(lambda chunk: (chunk.total(lookup).T, chunk.each(jnp.max, lookup)))
    return *by_person, data.by_option(tallies, table.shape[1]), tallies.offset


@settings(max_examples=4)
@given(st.integers(1, 7), st.integers(2, 4), st.integers(0, 3), st.booleans(), st.integers(-1, 1))
@example(n_items=7, n_options=3, length=3, gaps=True, unused=1)
@example(n_items=5, n_options=4, length=2, gaps=False, unused=-1)
@example(n_items=5, n_options=3, length=0, gaps=True, unused=0)
def test_bundles_and_the_product_add_up_the_chosen_rows(n_items, n_options, length, gaps, unused):
    """The table has `unused` more options than the answers. No `length` means the product."""
    random, width = np.random.default_rng(n_items), n_options + unused
    answers, weights = random.integers(-int(gaps), n_options, (30, n_items)), random.random(30)
    table, values = random.normal(size=(n_items, width, 4)), random.normal(size=(30, 2))
    columns = np.indices((n_items, n_options)).reshape(2, -1)
    product = OneHot(columns[0], np.where(columns[1], columns[1], -1))
    data = dataclasses.replace(
        core.patterns(answers, n_options, weights=weights, chunk_size=15),
        form=Bundles(n_items, length, n_options + gaps, gaps) if length else product,
    )
    totals, peaks, counts, sizes = sums(data, jnp.array(table), jnp.array(values))

    chosen = answers[..., None] == np.arange(width)
    assert_allclose(totals, np.einsum("njk,jkv->nv", chosen, table), atol=1e-12)
    assert_allclose(peaks, totals.max(1))
    assert_allclose(counts, np.einsum("njk,n,nv->jkv", chosen, weights, values), atol=1e-12)
    assert_allclose(sizes, weights @ values)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="Accelerators always take the product")
def test_bundles_are_even_and_give_way_where_one_item_has_far_more_options():
    def form(n_items, n_options, n_columns):
        product = OneHot(*np.zeros((2, n_columns), int))
        return fastest_form((n_items, 4096), n_options, product, gaps=False)

    assert form(40, 5, 160) == Bundles(40, 3, 5, False)
    assert form(50, 2, 50) == Bundles(50, 6, 2, False)
    assert form(10, 2, 20) == Bundles(10, 5, 2, False)
    assert isinstance(form(50, 101, 150), OneHot)
