import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from jaxirt.cli import app


@pytest.fixture
def run(tmp_path):
    return lambda *args: CliRunner().invoke(app, [*map(str, args), "--out", str(tmp_path / "out")])


def test_the_demo_says_that_it_is_simulated_and_keeps_earlier_results(run, tmp_path):
    result = run("demo")
    assert result.exit_code == 0 and result.stderr == ""
    assert "SIMULATED" in result.stdout and str(tmp_path / "out" / "scores.csv") in result.stdout
    (tmp_path / "out" / "items.csv").write_text("mine")
    assert "--overwrite" in run("demo").stderr
    assert (tmp_path / "out" / "items.csv").read_text() == "mine"
    assert run("demo", "--overwrite").exit_code == 0
    assert len(pd.read_csv(tmp_path / "out" / "items.csv")) == 9


def test_analyze_writes_the_librarys_results(run, tmp_path, scale, graded):
    table = scale.table.assign(q1=3 - scale.table["q1"], who=[f"{n:04}" for n in range(810)])
    table.to_csv(tmp_path / "in.csv", index=False)
    assert run("analyze", tmp_path / "in.csv", "--id", "who", "--reverse", "q1").exit_code == 0
    scores = pd.read_csv(tmp_path / "out" / "scores.csv", dtype={"who": str})
    assert scores["who"].tolist() == table["who"].tolist()
    assert_allclose(scores[["theta", "se"]], graded.score(), atol=1e-8)
    items = pd.read_csv(tmp_path / "out" / "items.csv", index_col="item")
    slopes = graded.parameters().query("parameter == 'slope'")
    assert_allclose(items[["slope", "se_slope"]], slopes[["estimate", "se"]], atol=1e-8)


def test_groups_share_one_table_of_items(run, tmp_path, scale):
    scale.table.assign(site=["a", "b"] * 405).to_csv(tmp_path / "in.csv", index=False)
    assert "2 groups" in run("analyze", tmp_path / "in.csv", "--group", "site").stdout
    items = pd.read_csv(tmp_path / "out" / "items.csv", index_col="item")
    assert list(items.index) == list(scale.table) and items.notna().all().all()


def test_bfi(run, tmp_path, reference):
    result = run("analyze", reference / "irt" / "data" / "bfi.csv", "--items", "N1,N2,N3,N4,N5")
    assert result.exit_code == 0 and "-21,721.378" in result.stdout
    scores = pd.read_csv(tmp_path / "out" / "scores.csv")
    assert len(scores) == 2800 and scores.notna().all().all()


@pytest.mark.parametrize(
    ("name", "message"), [("constant_item", "'same'"), ("absent", "absent.csv")]
)
def test_an_error_is_one_message(run, tmp_path, awkward, name, message):
    result = run("analyze", awkward / f"{name}.csv")
    assert (
        result.exit_code == 1 and result.stderr.startswith("Error: ") and message in result.stderr
    )
    assert not (tmp_path / "out").exists()
