"""The manual's examples run."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import jaxirt

ROOT = Path(__file__).parents[1]


def run(page):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        exec(block, names)
    return names


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Two pages have tests of their own.
PAGES = [x for x in PAGES if "```python" in x.read_text() and x.stem not in ("core", "families")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    assert "jaxirt" in run(page)
    plt.close("all")


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"::: jaxirt\.(\w+)", (ROOT / "docs/api.md").read_text()))
    assert set(jaxirt.__all__) - listed == {"Fit"}


def test_a_family_of_ones_own_fits_scores_and_plots():
    plt.switch_backend("agg")
    names = run("docs/families.md")
    fit, table = names["fit"], names["fit"].item_table()
    assert fit.converged
    assert (np.abs(table["slope"] - names["slope"]) < 3.5 * table["se_slope"]).all()
    assert (np.abs(table["intercept"] - names["intercept"]) < 3.5 * table["se_intercept"]).all()
    assert np.corrcoef(fit.score(method="wle")["theta"], names["theta"][:, 0])[0, 1] > 0.85
    assert len(names["axes"].lines) == 2
    plt.close("all")
