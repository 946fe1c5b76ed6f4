"""The notebooks run at their small sizes, and find what their text says."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxirt

FOLDER = Path(__file__).parents[1] / "notebooks"


def code_cells(name):
    cells = json.loads((FOLDER / f"{name}.ipynb").read_text(encoding="utf-8"))["cells"]
    return [cell for cell in cells if cell["cell_type"] == "code"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAXIRT_SMALL", "1")
    plt.switch_backend("agg")

    def run(name):
        names = {"__name__": "__main__"}
        for number, cell in enumerate(code_cells(name), 1):
            exec(compile("".join(cell["source"]), f"{name}, cell {number}", "exec"), names)
            plt.close("all")
        return names

    return run


def test_each_notebook_has_a_test_and_no_outputs():
    for path in FOLDER.glob("*.ipynb"):
        assert f"test_{path.stem}" in globals()
        assert not any(cell["outputs"] for cell in code_cells(path.stem))


@pytest.mark.slow
def test_surprisal(run):
    found = run("surprisal")
    assert found["scopes"]["Graded"].idxmax() == "mood"
    assert found["shared"].drop("all").mean() < found["shared"]["all"] / 4
    assert (found["doubtful"]["n_minima"] > 1).all()
    graded, curves, cycle = found["held_out"]["loglik"]
    assert cycle < curves == pytest.approx(graded, abs=0.03)


@pytest.mark.slow
def test_proc_irt(run):
    found = run("proc_irt")
    # Bock and Lieberman's data have this maximum in R mirt.
    assert found["two_parameter"].loglik == pytest.approx(-2658.805, abs=0.001)
    assert set(found["survey"]) - set(found["kept"]) == {"item1", "item3", "item6"}
    assert found["share_kept"].min() > 0.8
    assert found["scores"].corr().loc["Short, MAP", "Full, MAP"] > 0.97
    assert found["item_differs"]["p"] < 0.001


@pytest.mark.slow
def test_joint_density(run):
    with pytest.warns(jaxirt.FitWarning):
        found = run("joint_density")
    assert found["severity"].codirectional and not found["forced"].codirectional
    assert (found["uncertainty"]["se"] > 0).all()
    assert found["on_use"].spearman.loc["jpd", "graded"] > 0.9
    pain = found["on_pain"].spearman["sum"]
    assert pain["graded"] > 0.98 and abs(pain["jpd"]) < 0.7


@pytest.mark.slow
def test_simulation_study(run):
    found = run("simulation_study")
    normal, skewed = (found["slopes"].loc[name] for name in ("normal", "skewed"))
    assert normal.loc[250, "rmse"] / normal.loc[1000, "rmse"] == pytest.approx(2, abs=0.5)
    assert normal.loc[1000, "coverage"] > 0.9 > skewed.loc[1000, "coverage"]
    assert (found["scores"].loc["normal", "model"] < found["scores"].loc["normal", "sum"]).all()


def test_gradients(run):
    found = run("gradients")
    fit, estimates = found["fit"], found["estimates"]
    assert fit.converged and fit.loglik > found["graded"].loglik
    assert (np.abs(estimates["slope"] - found["slope"]) < 3.5 * estimates["se_slope"]).all()
    assert_allclose(found["by_hand"], fit.information(found["points"]))
    assert_allclose(*found["checks"].to_numpy().T, rtol=0.1)
