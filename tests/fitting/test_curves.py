import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import entropy, norm

from tests import oracles


def truth(fit, index):
    """Items by options by points."""
    items = fit.model.items
    theta = norm.ppf(np.asarray(index) / 100)
    return np.array(
        [oracles.graded(*x, theta) for x in zip(items.slope, items.intercept, strict=True)]
    )


def test_curves_in_each_unit(graded):
    index = np.array([2.0, 40.0, 93.0])
    p = truth(graded, index)
    assert_allclose(graded.probability(index)["q2"].T, p[1])
    assert_allclose(graded.surprisal(index)["q2"].T, -np.log(p[1]) / np.log(4))
    assert_allclose(graded.entropy(index, base=2).T, entropy(p, base=2, axis=1))
    slope = -np.log(truth(graded, index + 1e-5) / truth(graded, index - 1e-5)) / 2e-5
    assert_allclose(graded.sensitivity(index, base="e")["q2"].T, slope[1], atol=1e-7)
    assert_allclose(graded.power(index, base="e").T, np.linalg.norm(slope, axis=1), atol=1e-7)


def test_scopes_over_intervals(graded):
    steps = np.diff(np.log2(truth(graded, np.linspace(75, 99, 3000))))
    whole = np.sqrt((steps**2).sum((0, 1))).sum()
    assert graded.scope(interval=(75, 99)) == pytest.approx(whole, rel=1e-5)
    assert_allclose(
        graded.item_scopes(interval=(75, 99)), np.sqrt((steps**2).sum(1)).sum(1), rtol=1e-5
    )
    assert np.diff(graded.cumulative_scope([75, 99])) == pytest.approx(whole, rel=1e-5)
    assert_allclose(graded.cumulative_item_scopes().iloc[-1], graded.item_scopes())
    assert graded.scope(base="M") == pytest.approx(graded.scope() / 2)
    assert "percentiles 0.5 and 99.5" in repr(graded)


def test_bands_are_labelled_in_the_order_asked_for(graded):
    bands = graded.bands([60, 10])["probability"]
    wide = graded.probability([60, 10])
    assert bands.index.tolist() == [(x, *column) for x in wide.index for column in wide]
    assert_allclose(bands, wide.to_numpy().ravel())


def test_markers_of_a_normal_trait_are_their_percentiles(graded):
    markers = graded.markers()
    assert_allclose(markers["index"], [5, 25, 50, 75, 95])
    assert markers.loc[50, "arc_length"] == pytest.approx(
        graded.scope(interval=(0.5, 50)), rel=1e-5
    )


def test_principal_components_diagonalise_the_curves_covariance(graded):
    variance, loadings, path = graded.principal_components(2)
    curve = -np.log2(truth(graded, path.index)).reshape(36, -1)
    values, vectors = np.linalg.eigh(np.cov(curve))
    assert_allclose(variance, values[:-3:-1] / values.sum())
    assert_allclose(np.abs(loadings), np.abs(vectors[:, :-3:-1]), atol=1e-8)
    assert_allclose(path, (curve.T - curve.mean(1)) @ loadings.to_numpy(), atol=1e-8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.scope(interval=(0, 100)), "infinitely far"),
        (lambda fit: fit.scope(interval=(60, 40)), "rising percentiles"),
        (lambda fit: fit.scope(base=1), "base must be"),
        (lambda fit: fit.probability([101]), "0 to 100"),
        (lambda fit: fit.information([np.nan]), "finite"),
        (lambda fit: fit.score(method="best"), "method must be"),
    ],
)
def test_bad_arguments(graded, call, message):
    with pytest.raises(ValueError, match=message):
        call(graded)
