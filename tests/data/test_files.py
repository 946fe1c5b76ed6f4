import gzip
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxirt
from jaxirt.data.coding import Coding
from jaxirt.data.files import NO_ANSWER, read_table

PLAIN = "id,a,b,c\n007,1,,0.5\nNA,2,0,1\n"
GERMAN = PLAIN.replace(",", ";").replace(".", ",")
WORDS = ["Never", "Sometimes", "Often"]


@pytest.fixture(params=["copied", "in place"])
def saved(tmp_path, request, monkeypatch):
    if request.param == "in place":
        monkeypatch.setattr("jaxirt.data.formats.LARGE", 0)

    def save(content, name="answers.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def assert_plain(data):
    assert data.ids.tolist() == ["007", "NA"]
    assert data.codes == {"a": (1, 2), "b": (0,), "c": (0.5, 1)}
    assert data.answers.tolist() == [[0, 1], [-1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (PLAIN, {}),
        (GERMAN, {}),
        (GERMAN.replace(";", "\t"), {}),
        (PLAIN.replace(",", ";"), {}),
        ("\ufeff" + PLAIN.replace("\n", "\r\n") + "\r\n", {}),
        (PLAIN.replace("\n", "\r"), {}),
        (PLAIN.replace("\n", ",\n"), {}),
        (PLAIN.replace("\n", ",\n").replace("c,", "c"), {}),
        (PLAIN.replace("c\n", "c,\n"), {}),
        (PLAIN.replace("c\n", "c\nWho?,Sad?,Tired?,Awake?\n\n"), {"skip": 2}),
        (PLAIN.replace("\nNA", "\n\n  \n,,,\nNA") + ",,,\n", {}),
        ('id, a ,"b",c\n"007", 1.0 ,NA,5e-1\nNA ,"2",0 ,1', {}),
        ("Wave 2, by post\n\n" + PLAIN, {}),
        ("Wave 2;;;\nExported;1.2.2026;;\n;;;\n" + GERMAN, {}),
        ("sep=;\n" + GERMAN, {}),
        ('"A title\non two lines"\n' + PLAIN, {}),
        ("Who,Mood,Mood,Sleep\n" + PLAIN, {"header": 2}),
        (PLAIN.replace("c\n", 'c\nWho?,"Sad,\nor low?",Tired?,Awake?\n'), {"skip": 1}),
        (PLAIN.replace("0.5", '"0,5"'), {"decimal": ","}),
        (PLAIN.replace(",", ":"), {"sep": ":"}),
        (PLAIN.replace(",,", ",refused,"), {"missing": ["refused"]}),
        (PLAIN.replace(",", "\t").encode("utf-16"), {"encoding": "utf-16"}),
        (("Enquête\n" + GERMAN).encode("cp1252"), {"encoding": "cp1252"}),
    ],
)
def test_files_read_alike_and_ids_stay_as_typed(saved, content, options):
    assert_plain(jaxirt.read(saved(content), id="id", **options))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("header", ["a,b,c", '\ufeff"a",b,c', 'a, "b,",c'])
def test_a_row_may_start_with_an_empty_cell(saved, header, end):
    data = jaxirt.read(saved(end.join([header, ",1,2", '"1",0,1', "", ",1,1"])))
    assert data.answers.tolist() == [[-1, 0, -1], [1, 0, 1], [1, 0, 0]]


def test_compressed_text(saved):
    with pytest.raises(ValueError, match="cannot be read"):
        jaxirt.read(saved(gzip.compress(PLAIN.encode())[:10] + b"\xff" * 30, "answers.csv.gz"))
    assert_plain(jaxirt.read(saved(gzip.compress(PLAIN.encode()), "answers.csv.gz"), id="id"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "empty"),
        ("a b\n1 2\n", "sep="),
        ("a,a\n1,2\n", "'a' is named more than once"),
        ("a,b\n1,2,3\n4,5,6\n", "Line 2, .* has 3 cells"),
        ("a,b\n1,2\n4,5,6\n", "Line 3, .* has 3 cells"),
        ('"a","b",c\n"1,1",2,3\n4,5\n', "Line 3, .* has 2 cells"),
        ("a,b\n1,2\n1,2\n1,2,\n", "Line 4, .* has 3 cells, and the header 2"),
        ("a,b,c,\n1,1,2,\n0,1,\n1,1,1,\n", "Line 3, .* has 3 cells, and other lines 4"),
        ("a,b,c\n1,1,2,\n0,1,\n1,1,1,\n", "Line 3, .* has 3 cells, and other lines 4"),
        ("a,b,id\n1,2,x\n0,1,y\n1,3,Total\n", "'Total' at the end is a summary"),
        (b"a,b\n" + b"1,2\n" * 300 + b"1,\xe9\n", 'encoding="cp1252"'),
        ('a,b\n1,2\n1,"2\n3,4\n', "quotation mark"),
        ("3,1,2\n1,2,3\n", "hold answers.*header="),
        ("x,Never,Often\ny,Never,Often\n", "hold answers"),
        ("a,b\nSad?,Tired?\n1,2\n2,1\n", "Line 2 holds text.*skip="),
        ("a,b\nSad?,Tired?\n" + "Yes,No\n" * 9, "Line 2 holds text.*skip="),
        ("who,a,b\nx,1,2\ny,0,1\nTotal,1,3\n", "'Total' at the end is a summary"),
        ("a,b,id\n" + "1,2,x\n0,1,y\n" * 6 + "6,18,\n", "Row 13 holds the totals"),
        ("id,a,b,c\n" + "x,1,2,0\ny,0,1,1\n" * 6 + "M,.5,1.5,.5\nN,12,12,12\n", "Row 13 .* means"),
        ("id,a,b\n" + "x,1,2\ny,0,3\n" * 6 + "Max,1,3\n", "'Max' at the end holds the extremes"),
        ("id,a,b\n" + "x,1,2\ny,0,3\n" * 6 + "MIN:,0,2\n", "'MIN:' at the end holds the extremes"),
        ("id,a,b\n" + "x,1,2\ny,0,3\n" * 6 + "Max score,1,3\n" + ",,\n" * 9, "holds the extremes"),
        ("id,a,b\n" + "x,1,2\ny,,3\n" * 6 + "N,6,12\nMax,1,3\n", "'N' .* holds the counts"),
        ("a\tn\n1,5\t1.200\n2,25\t950\n", "'n' holds '1.200'.*decimal="),
        ("a;n\n1.5;1,200\n2.25;950\n", "'n' holds '1,200'.*decimal="),
        ("a;n\n1;1.000\n2;20\n", "'n' holds '1.000'.*decimal="),
        ('a,b\n1,"0,5"\n', "'b' holds '0,5' in row 1.*decimal="),
        ("é,b\n1,2\n".encode("cp1252"), 'encoding="cp1252"'),
        (PLAIN.encode("utf-16"), 'encoding="utf-16"'),
        (PLAIN.encode("utf-16-le"), 'encoding="utf-16"'),
    ],
)
def test_bad_files_name_the_cause(saved, content, message):
    with pytest.raises(ValueError, match=message):
        jaxirt.read(saved(content))


def test_a_last_person_may_be_called_max(saved):
    data = jaxirt.read(saved("id,a,b\n" + "x,1,2\ny,0,3\n" * 6 + "Max,1,2\n"), id="id")
    assert data.ids[-1] == "Max"


def test_rows_that_only_resemble_summaries_are_people(saved):
    rows = "x,.5,.5,.5\n" + "y,1,2,3\n" * 1100 + "Sum,1,1,1\n" + "y,3,2,1\n" * 2 + "z,.5,.5,.5\n"
    assert len(jaxirt.read(saved("id,a,b,c\n" + rows), id="id")) == 1105


def test_a_file_is_long_under_its_own_name_for_the_ids(saved):
    data = jaxirt.read(saved("who,item,resp\nx,a,1\nx,b,0\ny,a,0\n"), id="who")
    assert (data.items, data.ids.tolist()) == (("a", "b"), ["x", "y"])


@pytest.mark.parametrize("suffix", ["xlsx", "sav", "dta", "parquet", "xls"])
def test_a_file_of_another_kind_than_its_name_says(saved, suffix):
    with pytest.raises(ValueError, match=rf"answers\.{suffix}: .* not"):
        jaxirt.read(saved(PLAIN, f"answers.{suffix}"))


def test_a_missing_library_is_named(tmp_path):
    (path := tmp_path / "answers.sav").touch()
    code = "import sys; sys.modules['pyreadstat'] = None; import jaxirt; jaxirt.read(sys.argv[1])"
    errors = subprocess.run([sys.executable, "-c", code, path], capture_output=True).stderr
    last = errors.splitlines()[-1]
    assert last.startswith(b"ValueError: ") and b"jaxirt[files]" in last


def test_without_ids_an_empty_row_keeps_its_place(saved):
    assert jaxirt.read(saved("a,b\n1,0\n,\n0,1\n")).answers.tolist() == [[1, -1, 0], [0, -1, 1]]


def test_headers_that_are_absent_or_numbers_and_row_labels(saved):
    assert jaxirt.read(saved("1,0\n0,1\n"), header=0).codes == {"item1": (0, 1), "item2": (0, 1)}
    assert jaxirt.read(saved("1,2,3\n0,1,1\n")).items == ("1", "2", "3")
    data = jaxirt.read(saved('"","a","b"\n"01",1,NA\n"02",0,1\n'))
    assert (data.ids.tolist(), data.items) == (["01", "02"], ("a", "b"))


def test_a_last_person_may_equal_the_sums_of_rare_answers(saved):
    assert len(jaxirt.read(saved("a,b\n1,1\n" + "0,0\n" * 12 + "1,1\n"))) == 14


def test_group_labels_stay_as_typed(saved):
    data = jaxirt.read(saved("q,g\n1,1.1\n0,1.10\n1,007\n0,7\n1,7.0\n"), group="g")
    assert [data.groups[g] for g in data.membership] == [1.1, "1.10", "007", 7, 7]


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        (["5.00", "7.50", "10.00"], [5, 7.5, 10]),
        (["-1", "+1"], [-1, 1]),
        (["0,5", "2,0", "10,5"], [0.5, 2, 10.5]),
        (["01", "02", "10"], [1, 2, 10]),
        (["False", "True"], [False, True]),
    ],
)
def test_typed_group_labels_sort_and_match_as_their_numbers(saved, typed, plain):
    data = jaxirt.read(saved("q;g\n" + "".join(f"1;{x}\n" for x in typed[::-1])), group="g")
    table = jaxirt.Responses({"q": 1, "g": plain[::-1]}, group="g")
    assert data.membership.tolist() == table.membership.tolist()
    for one, other in ((data, table), (table, data)):
        assert (Coding((), groups=one.groups).membership(other) == one.membership).all()


def test_a_word_for_no_answer_is_no_group(saved):
    with pytest.raises(ValueError, match=r"no group in row 2\. If 'Refused' is a group"):
        jaxirt.read(saved("q,g\n1,a\n0,Refused\n"), group="g", missing=["Refused"])


def test_does_not_apply_may_be_the_end_of_a_scale(tmp_path):
    labels = {"q": {1: "Does not apply", 2: "Applies fully"}}
    path = tmp_path / "a.sav"
    pyreadstat.write_sav(pd.DataFrame({"q": [1, 2]}), path, variable_value_labels=labels)
    assert jaxirt.read(path).codes == {"q": (1, 2)}


def test_a_parquet_files_index_can_be_the_id(tmp_path):
    pd.DataFrame({"a": [1, 0]}, pd.Index(["x", "y"], name="who")).to_parquet(tmp_path / "a.parquet")
    assert jaxirt.read(tmp_path / "a.parquet", id="who").ids.tolist() == ["x", "y"]
    pd.DataFrame({"a": [1, 0]}, pd.Index(["x", "y"], name="id")).to_parquet(tmp_path / "b.parquet")
    for options in {}, {"id": "id"}, {"items": ["a"]}:
        data = jaxirt.read(tmp_path / "b.parquet", **options)
        assert data.ids.tolist() == ["x", "y"] and data.items == ("a",)
    long = pd.DataFrame({"id": ["x", "y"], "item": "a", "resp": [1, 0]})
    long.set_index("id").to_parquet(tmp_path / "c.parquet")
    assert jaxirt.read(tmp_path / "c.parquet").ids.tolist() == ["x", "y"]


def test_a_labelled_code_for_no_answer_is_no_group(tmp_path):
    table, names = pd.DataFrame({"sex": [1, 2, -9], "a": 1}), {1: "M", 2: "F", -9: "Refused"}
    pyreadstat.write_sav(table, path := tmp_path / "a.sav", variable_value_labels={"sex": names})
    with pytest.raises(ValueError, match="'sex' names no group in row 3"):
        jaxirt.read(path, group="sex", missing=[-9])


@pytest.mark.parametrize(
    ("label", "refused"),
    [
        *((x, True) for x in ("Don't know/Refused", "DK/NA", "Refused to answer", "Don't know.")),
        *((x, True) for x in ("No opinion / don't know", "Does not apply", "N/A")),
        *((x, False) for x in ("No opinion", "Missing work often", "Yes/no", "Nausea")),
        *((x, False) for x in ("Declined", "Neutral / don't know", "Refused to eat")),
    ],
)
def test_labels_for_no_answer(label, refused):
    assert bool(NO_ANSWER.fullmatch(label)) == refused


def test_a_declared_category_is_never_blank(saved):
    data = jaxirt.read(saved("a,b\nNone,NA\nNA,Mild\n"), categories=["NA", "None", "Mild"])
    assert data.answers.tolist() == [[1, 0], [0, 1]]


def test_a_plain_table_has_numbers(saved):
    text = "id;cost;days;note\n01;1.234,5;\u22122;x\n02;7,25;-99;\n"
    expected = {
        "id": ["01", "02"],
        "cost": [1234.5, 7.25],
        "days": [-2, np.nan],
        "note": ["x", np.nan],
    }
    table = read_table(saved(text), id="id", missing=[-99])
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected), check_dtype=False)
    assert table["cost"].dtype == table["days"].dtype == float


@given(seed=st.integers(0, 99), sep=st.sampled_from(",;\t"), quoting=st.sampled_from([0, 1]))
def test_what_pandas_writes_comes_back(tmp_path_factory, seed, sep, quoting):
    random, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "written.csv"
    table = pd.DataFrame(random.choice([-1, 0.5, 2, 10.25, np.nan], (30, 4))).add_prefix("q, ")
    table.insert(0, "id", [f"0{n};" for n in range(30)])
    decimal = "." if sep == "," else random.choice([".", ","])
    table.to_csv(path, sep=sep, decimal=str(decimal), quoting=quoting, index=False)
    pd.testing.assert_frame_equal(read_table(path, id="id"), table, check_dtype=False)


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    rows = [["Wave 2"], [], ["id", "a", "b", "c"], [7, 1, None, 0.5], [], ["NA", "2", 0, 1]]
    for row in rows:
        book.active.append(row)
    book.active["A4"].number_format, book.active["F30"].number_format = "000;@", "000"
    notes = book.create_sheet("Notes")
    book.save(path := tmp_path / "answers.xlsx")
    assert_plain(jaxirt.read(path, id="id"))
    notes.append(["Ask about", "wave 3"])
    book.save(path)
    with pytest.raises(ValueError, match=r"sheet=.*'Sheet', 'Notes'"):
        jaxirt.read(path, id="id")
    assert_plain(jaxirt.read(path, id="id", sheet="Sheet"))
    book.active["C4"] = "=4-B4"
    book.save(path)
    with pytest.raises(ValueError, match="'b' holds '=4-B4' in row 1"):
        jaxirt.read(path, id="id", sheet="Sheet")


def test_a_decimal_comma_leaves_a_workbooks_numbers_alone(tmp_path):
    pd.DataFrame({"a": ["0,5", 1.234]}).to_excel(path := tmp_path / "answers.xlsx", index=False)
    assert read_table(path, decimal=",", header=1)["a"].tolist() == [0.5, 1.234]


def test_parquet(saved, tmp_path):
    read_table(saved(PLAIN), id="id").to_parquet(path := tmp_path / "answers.parquet")
    assert_plain(jaxirt.read(path, id="id"))
    pd.DataFrame({"a": pd.Categorical(["Often", "Never"], WORDS, ordered=True)}).to_parquet(path)
    assert jaxirt.read(path).codes == {"a": ("Never", "Often")}


@pytest.fixture(params=["sav", "dta"])
def labelled(request, tmp_path):
    """The last answer to `a` is declared missing, and that to `b` only labelled so."""
    spss, path = request.param == "sav", tmp_path / f"answers.{request.param}"
    columns = {"id": [4, 5, 6], "sex": [2, 1, 2], "a": [3, 1, 8 if spss else "r"], "b": [1, 2, 4]}
    labels = dict(enumerate([*WORDS, "Don't know"], 1))
    names = {"sex": {1: "Male", 2: "Female"}, "a": labels, "b": labels}
    declared = {"missing_ranges": {"a": [8]}} if spss else {"missing_user_values": {"a": ["r"]}}
    write = pyreadstat.write_sav if spss else pyreadstat.write_dta
    write(pd.DataFrame(columns), path, variable_value_labels=names, **declared)
    return lambda **options: jaxirt.read(path, id="id", group="sex", **options)


def test_value_labels_and_declared_missing_values(labelled):
    with pytest.raises(ValueError, match="'b' holds 4, labelled \"Don't know\""):
        labelled()
    assert labelled(items=["a"]).answers.tolist() == [[1, 0, -1]]
    for missing in (4, "Don't know"):
        data = labelled(missing=[missing])
        assert (data.codes, data.groups) == ({"a": (1, 3), "b": (1, 2)}, ("Male", "Female"))
        assert list(map(str, data.ids)) == ["4", "5", "6"]
        worded = labelled(missing=[missing], categories=WORDS)
        assert worded.codes["a"] == ("Never", "Often") and (worded.answers == data.answers).all()


def test_long_files(saved):
    text = "id,item,resp\n07,01,1\n,,\n07,02,0\n7,01,0\n"
    renamed = saved(text.replace("id,item,resp", "p,i,x"), "renamed.csv")
    for data in (jaxirt.read(saved(text)), jaxirt.read(renamed, id="p", item="i", response="x")):
        assert (data.ids.tolist(), data.items) == (["07", "7"], ("01", "02"))
        assert data.answers.tolist() == [[1, 0], [0, -1]]


def test_an_option_that_would_be_ignored_is_refused(tmp_path, saved):
    pd.DataFrame({"a": [1, 2], "b": [0, 1]}).to_parquet(path := tmp_path / "answers.parquet")
    with pytest.raises(TypeError, match="missng"):
        read_table(path, missng=[2])
    with pytest.raises(ValueError, match="Leave out header= and skip="):
        jaxirt.read(path, skip=1)
    with pytest.raises(ValueError, match="Only a workbook"):
        jaxirt.read(saved(PLAIN), sheet="Data")


@pytest.mark.parametrize(
    ("labels", "refused"),
    [
        (["Never", "Often", "No opinion"], True),
        (["Yes", "No", "Not sure"], True),
        (["Disagree", "No opinion", "Agree"], False),
        (["Disagree strongly", "Disagree", "Undecided", "Agree"], False),
        (["Very sure", "Fairly sure", "Not sure"], False),
    ],
)
def test_no_opinion_is_no_answer_only_after_the_scale(tmp_path, labels, refused):
    names, path = {"a": dict(enumerate(labels, 1))}, tmp_path / "a.sav"
    pyreadstat.write_sav(pd.DataFrame({"a": [1, 2, 3]}), path, variable_value_labels=names)
    if refused:
        with pytest.raises(ValueError, match="'a' holds 3, labelled"):
            jaxirt.read(path)
    assert jaxirt.read(path, missing=[3] * refused).codes["a"] == (1, 2, 3)[: 3 - refused]
