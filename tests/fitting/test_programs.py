"""The other tests compile their programs with other options than users get."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import cauchy, logistic, norm

from tests import oracles


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """Too many people for the quick options."""
    table, path = oracles.simulate(7000, 8, 2, seed=0).table, tmp_path_factory.mktemp("x") / "x.csv"
    table.to_csv(path, index=False)
    command = [sys.executable, Path(__file__).with_name("fresh_worker.py"), path]
    output = subprocess.check_output(command, env=os.environ | {"XLA_FLAGS": ""})
    return table.to_numpy(), *json.loads(output)


@pytest.mark.parametrize(("number", "link"), [(2, logistic), (3, cauchy)], ids=["own", "user's"])
def test_a_family_has_the_right_likelihood_under_the_real_options(fresh, number, link):
    x, (converged, loglik, slope, intercept) = fresh[0], fresh[number]
    theta = np.linspace(-8, 8, 401)
    z = np.outer(slope, theta) + np.array(intercept)[:, None]
    joint = np.exp(x @ link.logcdf(z) + (1 - x) @ link.logsf(z)) * norm.pdf(theta)
    assert converged
    assert loglik == pytest.approx(np.log(np.trapezoid(joint, theta)).sum(), abs=0.01)


def test_a_fit_of_a_short_test_loads_no_slow_library(fresh):
    assert not {"matplotlib", "scipy.linalg", "scipy.special", "scipy.stats"} & set(fresh[1])


@pytest.mark.parametrize("setting", ["enable", "disable", "freeze"])
def test_importing_leaves_the_garbage_collector_as_it_was_and_matplotlib_alone(setting):
    script = f"""if True:
        import gc, sys
        state = lambda: (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count() > 0)
        gc.{setting}()
        before = state()
        import jaxirt.cli
        assert state() == before and "matplotlib" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True)
