import numpy as np
import pandas as pd
import pytest

import jaxirt


@pytest.fixture(scope="package")
def visits():
    """Three counts and three diagnoses, all of them rare, from one normal trait."""
    random = np.random.default_rng(0)
    theta = random.normal(size=(900, 1))
    counts = random.poisson(np.exp([0.7, -1.5, -2.5] + 1.1 * theta))
    flags = random.logistic(size=(900, 3)) + 1.5 * theta > [2, 2.5, 3]
    names = ["visits", "emergency", "stays", "harm", "drugs", "alcohol"]
    return pd.DataFrame(np.hstack([counts, flags]), columns=names)


@pytest.fixture(scope="package")
def severity(visits):
    return jaxirt.fit_jpd(visits, families=["negbin"] * 3 + ["bernoulli"] * 3)


@pytest.fixture(scope="package")
def normal():
    covariance = (0.5 + 0.5 * np.eye(5)) * np.outer(*[[1, 10, 1e3, 1e-3, 2]] * 2)
    draws = np.random.default_rng(0).multivariate_normal([0, 5, 1e6, 0, -3], covariance, 400)
    return pd.DataFrame(draws, columns=list("abcde"))
