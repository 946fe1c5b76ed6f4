import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import jaxirt
from jaxirt.cli import app, output
from jaxirt.fitting import traces

SAVED = Path(__file__).parents[1] / "data" / "saved"
WORDS = "Never,Rarely,Sometimes,Often,Always"


@pytest.fixture
def run(tmp_path):
    return lambda *args: invoke(*args, "--no-report", "--out", tmp_path / "out")


def invoke(*args):
    return CliRunner().invoke(app, list(map(str, args)))


def test_the_demo_says_that_it_is_simulated_and_keeps_earlier_results(run, tmp_path):
    result = run("demo")
    assert result.exit_code == 0 and result.stderr == ""
    assert "SIMULATED" in result.stdout and str(tmp_path / "out" / "scores.csv") in result.stdout
    (tmp_path / "out" / "items.csv").write_text("mine")
    assert "--overwrite" in run("demo").stderr
    assert (tmp_path / "out" / "items.csv").read_text() == "mine"
    (tmp_path / "out" / "report.html").write_text("of other data")
    (tmp_path / "out" / "scores.csv").chmod(0o600)
    mode = (tmp_path / "out" / "scores.csv").stat().st_mode
    assert run("demo", "--overwrite").exit_code == 0
    assert not (tmp_path / "out" / "report.html").exists()
    assert (tmp_path / "out" / "scores.csv").stat().st_mode == mode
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


@pytest.mark.slow
def test_groups_share_one_table_of_items(run, tmp_path, scale):
    scale.table.assign(site=["a", "b"] * 405).to_csv(tmp_path / "in.csv", index=False)
    assert "2 groups" in run("analyze", tmp_path / "in.csv", "--group", "site").stdout
    items = pd.read_csv(tmp_path / "out" / "items.csv", index_col="item")
    assert list(items.index) == list(scale.table) and items.notna().all().all()


@pytest.mark.slow
def test_bfi(run, tmp_path, reference):
    result = run("analyze", reference / "irt" / "data" / "bfi.csv", "--items", "N1,N2,N3,N4,N5")
    assert result.exit_code == 0 and "-21,721.378" in result.stdout
    scores = pd.read_csv(tmp_path / "out" / "scores.csv")
    assert len(scores) == 2800 and scores.notna().all().all()


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("constant_item", [], "'same'"),
        ("absent", [], "absent.csv"),
        ("missing_codes", [], "'q5' holds 9, which looks like a code for a missing answer"),
        ("weights", [], "'w' has the name of a column that is no item"),
        ("text_labels", ["--id", "ResponseId"], "give their order in --categories"),
        ("sparse_long", [], "'0304' answers item 'i24' twice"),
        ("clean", ["--encoding", "klingon"], "klingon"),
        ("clean", ["--items", "q1\nq2\nq10"], "no column: 'q10'"),
        ("clean", ["--sep", "tab"], "give it as --sep"),
        ("clean", ["--skip", "900"], "empty"),
    ],
)
def test_an_error_is_one_message(run, tmp_path, awkward, name, flags, message):
    result = run("analyze", awkward / f"{name}.csv", *flags)
    assert result.exit_code == 1 and type(result.exception) is SystemExit
    assert result.stderr.startswith("Error: ") and message in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "flags", "loglik", "warning"),
    [
        ("missing_codes", ["--missing", "-99,9"], "-5,711.97", ""),
        ("text_labels", ["--id", "ResponseId", "--categories", WORDS], "-5,711.97", ""),
        ("reverse_keyed", [], "-5,711.97", "'q1', 'q3', 'q6'"),
        ("weights", ["--frequency", "w"], "-9,366.14", ""),
    ],
)
def test_awkward_files(run, tmp_path, awkward, name, flags, loglik, warning):
    result = run("analyze", awkward / f"{name}.csv", *flags)
    assert result.exit_code == 0 and loglik in result.stdout
    assert warning in result.stderr if warning else not result.stderr
    scores = pd.read_csv(tmp_path / "out" / "scores.csv")
    assert len(scores) == 500 and scores.notna().all().all()
    if name == "missing_codes":
        new = invoke("score", tmp_path / "out" / "graded.jaxirt", awkward / "score_new.csv")
        theta = pd.read_csv(io.StringIO(new.stdout), index_col="id")["theta"]
        assert_allclose(theta[["mixed_a", "no_answers"]], [0.499, np.nan], atol=0.005)


def test_a_damaged_or_unwritable_cache_changes_no_result(tmp_path):
    calls = []

    def square(arrays):
        calls.append(1)
        return {"square": arrays[0] ** 2}

    def run(cache):
        with traces.kept(cache):
            return traces.trace(square, [np.float32(3)], square, ())

    assert run(tmp_path) == run(tmp_path) == {"square": 9} and len(calls) == 1
    (file,) = tmp_path.glob("*/*")
    whole = file.read_bytes()
    for damaged in (b"", whole[:-9], whole[:300] + b"????" + whole[304:]):
        file.write_bytes(damaged)
        assert run(tmp_path) == {"square": 9}
    assert run(file / "under a file") == {"square": 9} and len(calls) == 5


def test_a_saved_model_reads_new_files_as_it_read_its_own(run, tmp_path, scale):
    table = scale.table.assign(q1=3 - scale.table["q1"]).map(WORDS.split(",").__getitem__)
    table = table.assign(who=["=1+1", *(f"{n:04}" for n in range(809))])
    table.loc[0, "q2"] = "Refused"
    table.to_csv(file := tmp_path / "in.csv", sep=";", index=False)
    flags = "--id", "who", "--reverse", "q1", "--missing", "Refused"
    assert (
        run("analyze", file, *flags, "--categories", WORDS.removesuffix(",Always")).exit_code == 0
    )
    first = pd.read_csv(tmp_path / "out" / "scores.csv", dtype={"who": str}, index_col="who")
    table.head(20).iloc[:, ::-1].to_excel(new := tmp_path / "new.xlsx", index=False)
    for model, column in (("graded", "theta"), ("surprisal", "index")):
        result = invoke("score", tmp_path / "out" / f"{model}.jaxirt", new)
        assert (result.exit_code, result.stderr) == (0, "")
        scores = pd.read_csv(io.StringIO(result.stdout), dtype={"who": str}, index_col="who")
        assert scores.index[:2].tolist() == ["'=1+1", "0000"]
        assert_allclose(scores[column], first[column].head(20), atol=1e-9)


def test_scores_replace_a_file_only_on_request_and_an_input_never(tmp_path):
    model, out = SAVED / "parametric.jaxirt", tmp_path / "scores.csv"
    (new := tmp_path / "new.csv").write_text(
        (SAVED / "answers.csv").read_text().replace("-99", "7")
    )
    out.write_text("mine")
    assert "--overwrite" in invoke("score", model, new, "--out", out).stderr
    assert "would replace" in invoke("score", model, new, "--out", new, "--overwrite").stderr
    failed = invoke("score", model, new, "--out", out, "--overwrite")
    assert "'q3' has the answer 7 in row 2" in failed.stderr and out.read_text() == "mine"
    flags = "--missing", "7", "--method", "wle", "--overwrite"
    assert invoke("score", model, new, "--out", out, *flags).exit_code == 0
    expected = jaxirt.load(model).score(SAVED / "answers.csv", method="wle")
    assert_allclose(pd.read_csv(out, index_col="id"), expected)


def test_a_jpd_index_scores_a_file():
    result = invoke("score", SAVED / "jpd.jaxirt", SAVED / "answers.csv")
    assert (result.exception, result.stderr) == (None, "")
    scores = pd.read_csv(io.StringIO(result.stdout), dtype={"id": str}, index_col="id")
    expected = pd.read_csv(SAVED / "jpd.csv", dtype={"id": str}, index_col="id")
    pd.testing.assert_frame_equal(scores, expected, atol=1e-6)


def test_a_jpd_index_takes_other_ids_and_further_missing_codes(tmp_path):
    table = pd.read_csv(SAVED / "answers.csv", dtype=str).replace("-99", "7")
    table.assign(who=list("abcde")).to_csv(new := tmp_path / "new.csv", index=False)
    result = invoke("score", SAVED / "jpd.jaxirt", new, "--id", "who", "--missing", "7")
    scores = pd.read_csv(io.StringIO(result.stdout), index_col="who")
    assert scores.index.tolist() == list("abcde")
    assert_allclose(scores, pd.read_csv(SAVED / "jpd.csv", index_col="id"), atol=1e-6)


def test_rows_without_ids_are_numbered_from_one():
    output.write_csv(pd.DataFrame({"x": [5, 6]}), out := io.StringIO())
    assert out.getvalue().splitlines() == ["row,x", "1,5", "2,6"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("answers.csv", "not a file that jaxirt saved"),
        ("study.jaxirt", "no model"),
        ("x", "No such"),
    ],
)
def test_only_a_model_scores(model, message):
    result = invoke("score", SAVED / model, SAVED / "answers.csv")
    assert result.exit_code == 1 and message in result.stderr and not result.stdout


def test_a_failure_while_writing_leaves_every_earlier_result(tmp_path):
    def full_disk(path):
        path.write_text("half")
        raise OSError("No space left")

    for name in "ab":
        (tmp_path / name).write_text("old")
    with pytest.raises(OSError, match="No space"):
        output.write_results(tmp_path, {"a": pd.DataFrame({"x": [1]}), "b": full_disk})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]


def test_text_stays_text_in_a_spreadsheet():
    ids = pd.Index(["=1+1", "+1", "-a", "@b", "\t=c", "ok"], name="id")
    output.write_csv(pd.DataFrame({"=x": -1.5}, ids), out := io.StringIO())
    assert out.getvalue().splitlines() == ["id,'=x", *(f"'{x},-1.5" for x in ids[:-1]), "ok,-1.5"]
