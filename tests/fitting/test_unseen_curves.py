import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax, ndtri

import jaxirt


def fitted(model="gpcm", answered=True, **options):
    """Nobody in group b chooses option 0 of item 5, if it is `answered` there at all."""
    random = np.random.default_rng(0)
    logits = 1.2 * random.normal(size=(1000, 1, 1)) * np.arange(4) - [0, -0.5, 0, 1]
    x = (logits + random.gumbel(size=(1000, 6, 4))).argmax(2)
    x[500:, 5] = x[500:, 5].clip(min=1) if answered else -1
    table = pd.DataFrame(x).assign(g=np.repeat(["a", "b"], 500))
    data = jaxirt.Responses(table, group="g", missing=[-1])
    with pytest.warns(jaxirt.FitWarning, match="never chose"):
        return jaxirt.fit(data, model, invariant=range(5), **options)


def test_an_unseen_option_adds_nothing_to_a_scope():
    both = fitted()
    fit = both.group("b")
    slope, intercept = fit.model.items.slope[5], fit.model.items.intercept[5]
    theta = fit.axis.mean + fit.axis.sd * np.linspace(*ndtri([0.005, 0.995]), 4001)[:, None]
    bits = -log_softmax(slope * theta * [1, 2, 3] + intercept, axis=1) / np.log(2)
    length = np.linalg.norm(np.diff(bits, axis=0), axis=1).sum()
    assert_allclose(fit.item_scopes()[5], length, rtol=1e-5)
    assert np.isinf(fit.surprisal()[5, 0]).all() and np.isfinite(both.surprisal()).all(axis=None)
    assert (5, 0) not in fit.principal_components().loadings.index


def test_an_item_that_a_group_never_answered_adds_nothing_there():
    fit = fitted(answered=False).group("b")
    assert fit.item_scopes()[5] == 0 and (fit.expected_score()[5] == 0).all()
    assert np.isfinite(fit.markers()).all(axis=None)


def test_an_invariant_item_links_only_groups_in_which_it_varies(scale):
    table = scale.table.assign(g=np.arange(810) % 2, q1=lambda x: x["q1"] * x["g"])
    with pytest.raises(ValueError, match="No invariant item links"):
        jaxirt.fit(jaxirt.Responses(table, group="g"), invariant=["q1"])


@pytest.mark.slow
@pytest.mark.parametrize("model", ["gpcm", "nominal"])
def test_infinite_intercepts_take_no_prior(model):
    free, held = fitted(model), fitted(model, priors={"intercept": jaxirt.Normal(0, 5)})
    assert held.converged and free.loglik - 0.1 < held.loglik < free.loglik
