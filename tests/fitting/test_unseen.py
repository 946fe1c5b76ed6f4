import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax, ndtri

import jaxirt


def fitted(model="gpcm", **options):
    """Nobody in group b chooses option 0 of item 5."""
    random = np.random.default_rng(0)
    logits = 1.2 * random.normal(size=(1000, 1, 1)) * np.arange(4) - [0, -0.5, 0, 1]
    x = (logits + random.gumbel(size=(1000, 6, 4))).argmax(2)
    x[500:, 5] = x[500:, 5].clip(min=1)
    data = jaxirt.Responses(pd.DataFrame(x).assign(g=np.repeat(["a", "b"], 500)), group="g")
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


@pytest.mark.slow
@pytest.mark.parametrize("model", ["gpcm", "nominal"])
def test_infinite_intercepts_take_no_prior(model):
    free, held = fitted(model), fitted(model, priors={"intercept": jaxirt.Normal(0, 5)})
    assert held.converged and free.loglik - 0.1 < held.loglik < free.loglik
