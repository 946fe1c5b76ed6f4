"""Against figures measured from TestGardener 3.2.6, whose units are each item's own M-bits."""

import json
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from jaxirt import core
from jaxirt.fitting.axes import IndexAxis
from jaxirt.fitting.index_scores import index_mesh

MESH = np.arange(101.0)


class Case(NamedTuple):
    figures: dict
    answers: np.ndarray
    mask: np.ndarray
    nats: np.ndarray

    def stack(self, items, field):
        """Items by options by rows, padded with NaN."""
        tables = [np.array(item[field], float).T for item in items]
        pad = [((0, self.mask.shape[1] - len(table)), (0, 0)) for table in tables]
        return np.stack([np.pad(*x, constant_values=np.nan) for x in zip(tables, pad, strict=True)])

    def final(self):
        coefficients = np.nan_to_num(self.stack(self.figures["final"], "coef") * self.nats).mT
        return core.Spline.from_logit_coefficients(
            jnp.array(coefficients), jnp.array(self.mask), self.figures["order"]
        )


@pytest.fixture(params=["bfiN_k4", "bfiN_k7", "quant13b_k4", "quant13b_k7"])
def case(request, reference):
    figures = json.loads((reference / "surprisal" / f"{request.param}.json").read_text())
    answers = pd.read_csv(reference / "surprisal" / figures["data"]).to_numpy() - 1
    counts = np.array([item["M"] for item in figures["final"]])
    mask = np.arange(counts.max()) < counts[:, None]
    return Case(figures, answers, mask, np.log(counts)[:, None, None])


def test_curves_slopes_and_scopes(case):
    items, final = case.final(), case.figures["final"]
    curves = jax.jit(core.surprisals, static_argnums=2)(items, MESH, 1)
    for curve, field in zip(curves, ("surprisal_mesh", "dsurprisal_mesh"), strict=True):
        assert_allclose(curve / case.nats, np.nan_to_num(case.stack(final, field)), atol=1e-8)
    scopes = jax.jit(core.item_arc_lengths)(items, MESH)[:, -1] / case.nats.ravel()
    assert_allclose(scopes, case.figures["item_scopes"], rtol=1e-8)
    if case.mask.all():
        scale = jax.jit(core.arc_length)(items, MESH) / case.nats[0, 0, 0]
        assert_allclose(scale, case.figures["arc_length_mesh"], atol=1e-7)


def test_the_smoother_reaches_the_optimum(case):
    first, basis = case.figures["cycle1"], core.Basis(case.figures["nbasis"], case.figures["order"])
    values = case.stack(first["items"], "surprisal_binned") * case.nats
    centres = np.array(first["centres"])
    items, converged = jax.jit(core.smooth_surprisals)(values, centres, case.mask, basis)
    errors = (jax.jit(core.surprisals)(items, centres)[0] - values) / case.nats
    assert converged.all()
    optimum = [item["sse_optimum"] for item in first["items"]]
    assert_allclose(np.nansum(np.asarray(errors) ** 2, axis=(1, 2)), optimum, rtol=1e-7)


def test_empty_cells_are_capped(case):
    first = case.figures["cycle1"]
    counts = np.nan_to_num(case.stack(first["items"], "proportion")) * first["package_mean_count"]
    binned = jax.jit(core.binned_surprisals)(counts, case.mask) / case.nats
    # TestGardener replaces the values of Quant's fifth option, the missing answer, by a line.
    real = np.s_[:, : 6 if case.mask.all() else 4]
    assert_allclose(binned[real], case.stack(first["items"], "surprisal_binned")[real], atol=1e-9)


def test_scores_are_global_minima(case):
    items, persons = case.final(), case.figures["persons"]
    mesh = index_mesh(items, IndexAxis(items.basis, np.ones(1)))
    data = core.patterns(case.answers, case.mask.shape[1])
    best = jax.jit(core.index_scores)(items, data, mesh, mesh).minima
    place, value = (np.asarray(x)[: len(case.answers), 0] for x in best[:2])
    table = np.asarray(jax.jit(core.surprisals)(items, place)[0])
    exact = np.take_along_axis(table, case.answers.T[:, None], axis=1).sum((0, 1))
    assert_allclose(value, exact, atol=1e-7)
    assert (exact <= np.array(persons["F_nats"]) + 1e-8).all()
    if case.mask.all():
        assert (exact / case.nats[0, 0, 0] <= np.array(persons["F_Mbits_gridmin"]) + 1e-9).all()
