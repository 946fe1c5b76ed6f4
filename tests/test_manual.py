"""The manual's examples run."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

ROOT = Path(__file__).parents[1]


def run(page):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        exec(block, names)
    return names


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/data.md",
        "docs/irt.md",
        "docs/surprisal.md",
        "docs/checks.md",
    ],
)
def test_page(page):
    assert "jaxirt" in run(page)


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
