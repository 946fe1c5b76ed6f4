import pandas as pd
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from jaxirt.cli import app

FAMILIES = "--families=visits=negbin,emergency=negbin,stays=negbin"


def run(*args):
    return CliRunner().invoke(app, list(map(str, args)))


def test_the_command_writes_the_librarys_results(tmp_path, visits, severity):
    file, out = tmp_path / "in.csv", tmp_path / "out"
    table = visits.assign(who=[f"{n:04}" for n in range(900)])
    pd.concat([table, table[:1].assign(who="gap", stays=-9)]).to_csv(file, index=False)
    result = run("jpd", file, "--out", out, "--id=who", "--missing=-9", FAMILIES, "--bootstrap=3")
    assert result.exit_code == 0 and result.stderr == "" and "1 unscored" in result.stdout
    scores = pd.read_csv(out / "scores.csv", dtype={"who": str}).set_index("who")
    assert list(scores.index) == [*table["who"], "gap"] and (scores["se"][:900] > 0).all()
    assert_allclose(scores.iloc[:900, :3], severity.score(), atol=1e-9)
    assert [len(pd.read_csv(out / f"{x}.csv")) for x in ("items", "pairs", "conditionals")] == [
        6,
        15,
        192,
    ]
    assert "emergency" in (out / "report.html").read_text()
    assert run("score", out / "jpd.jaxirt", file, "--out", tmp_path / "new.csv").exit_code == 0
    assert_allclose(pd.read_csv(tmp_path / "new.csv")["index"], scores["index"])
    assert "--overwrite" in run("jpd", file, "--out", out).stderr


def test_an_error_is_one_message(tmp_path, visits):
    visits.to_csv(tmp_path / "in.csv", index=False)
    result = run("jpd", tmp_path / "in.csv", "--out", tmp_path / "out", "--families", "gamma")
    assert result.exit_code == 1 and result.stderr.startswith("Error: Column 'visits' holds 0")
    assert not (tmp_path / "out").exists()
