import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxirt
from jaxirt.data.codes import likely_missing_codes
from jaxirt.data.files import write_csv
from jaxirt.data.packing import pack

GOOD = {"a": [0, 1, 2, 1], "b": [1, 0, 1, 0], "c": [3, 3, 1, 5]}


@pytest.fixture
def read(tmp_path):
    def from_text(text, encoding="utf-8", **options):
        (tmp_path / "answers.csv").write_bytes(text.encode(encoding))
        return jaxirt.read(tmp_path / "answers.csv", **options)

    return from_text


def test_codes_keep_their_order_and_missing_answers_their_place():
    table = pd.DataFrame({"a": [-2, 0.5, None, 10], "b": pd.array([9, None, 1, 1], "Int64")})
    data = jaxirt.Responses(table)
    assert data.codes == {"a": (-2, 0.5, 10), "b": (1, 9)}
    assert data.answers.tolist() == [[0, 1, -1, 2], [1, -1, 0, 0]]


def test_words_follow_the_given_order_and_never_the_alphabet():
    words, order = ["Severe", "None", "Mild", "NA"], ["None", "Mild", "Severe"]
    assert jaxirt.Responses({"a": words}, categories=order).answers.tolist() == [[2, 0, 1, -1]]
    ordered = pd.Categorical(words[:3], order, ordered=True)
    assert jaxirt.Responses({"a": ordered}).answers.tolist() == [[2, 0, 1]]
    with pytest.raises(ValueError, match=r"'a' holds 'Severe' in row 1.*categories="):
        jaxirt.Responses({"a": words})


def test_masked_and_boolean_arrays():
    masked = np.ma.array([[1, 2], [3, 4]], mask=[[0, 1], [0, 0]])
    assert jaxirt.Responses(masked).answers.tolist() == [[0, 1], [-1, 0]]
    assert jaxirt.Responses(np.eye(2, dtype=bool)).codes == {"item1": (0, 1), "item2": (0, 1)}


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pd.DataFrame(), {}, "empty"),
        (pd.DataFrame(columns=["a", "b"]), {}, "empty: it has 0 rows"),
        (np.zeros((0, 3)), {}, "empty"),
        (np.zeros(3), {}, "persons by items"),
        (GOOD | {"name": ["1", "Ann", "x", "y"]}, {}, "'name' holds 'Ann' in row 2"),
        (GOOD | {"d": [0, 1, np.inf, 1]}, {}, "'d' holds inf in row 3"),
        (
            GOOD | {"same": [2] * 4, "blank": [None] * 4},
            {},
            "(?s)'same' is constant.*'blank' has no",
        ),
        (GOOD | {"d": [0, 1, -99, 1]}, {}, "'d' holds -99"),
        (GOOD, {"items": ["a", "z"]}, "no column: 'z'"),
        (GOOD, {"items": ["a", "b", "a"]}, "'a' is named more than once"),
        (GOOD, {"items": ["a", "b"]}, "at least three items"),
        (GOOD, {"reverse": ["z"]}, "names no item: 'z'"),
        (GOOD, {"categories": [0, 1, 2, 3]}, "'c' has the answer 5 in row 4"),
        (GOOD | {"d": list("aAbb")}, {"key": {"d": "b"}}, "'d' spells an answer in two ways"),
        (GOOD, {"key": {"a": 7}}, "'a' has the key 7"),
        (GOOD | {"n": [1, -1, 1, 1]}, {"frequency": "n"}, "'n' holds -1 in row 2"),
        ({"age": range(40), "a": [0, 1] * 20}, {}, "'age' has 40 different values"),
        ({"id": range(500)}, {}, "'id' has 500 different values"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        jaxirt.fit(jaxirt.Responses(table, **options))


def test_a_tracer_is_pointed_to_the_core():
    with pytest.raises(TypeError, match=r"jaxirt\.core"):
        jax.jit(jaxirt.fit)(np.zeros((4, 3)))


@pytest.mark.parametrize(
    ("codes", "suspects"),
    [
        ([0, 1, 2, 3, 4, 9], [9]),
        ([1, 2, 3, 4, 8, 9], [8, 9]),
        ([-99, 1, 2], [-99]),
        ([-1, 0, 1, 2], [-1]),
        ([1, 2, 3, 98, 99], [98, 99]),
        ([-1, 0, 1], [-1]),
        ([-2, 1, 2, 3], [-2]),
        ([1, 2, 3, 4, 5, 6, 7, 9], [9]),
        ([1, 2, 3, 4, 33], [33]),
        ([1, 3, 5, 7, 9], []),
        ([-2, -1, 0, 1, 2], []),
        ([0, 1, 2, 5], []),
        (range(11), []),
    ],
)
def test_likely_missing_codes(codes, suspects):
    assert likely_missing_codes(codes) == suspects


@pytest.mark.parametrize(
    "text",
    [
        "id,a,b\n007,1,\nNA,2,0\n",
        "\ufeffid,a,b\r\n007,1,NA\r\nNA,2,0\r\n\r\n",
        "id,a,b,\n007,1,,\nNA,2,0,\n",
        'id, a ,"b"\n"007", 1.0 , \nNA,"2",0',
    ],
)
def test_files_read_alike_and_ids_stay_as_typed(read, text):
    data = read(text, id="id")
    assert data.ids.tolist() == ["007", "NA"]
    assert data.codes == {"a": (1, 2), "b": (0,)}
    assert data.answers.tolist() == [[0, 1], [-1, 0]]


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        ("", "utf-8", "empty"),
        ("a,b\n", "utf-8", "empty"),
        ("a;b\n1;2\n", "utf-8", "sep="),
        ("a,a\n1,2\n", "utf-8", "'a' is named more than once"),
        ("a,b\n1,2,3\n4,5,6\n", "utf-8", "do not match its header"),
        ("a,b\n1,2\n4,5,6\n", "utf-8", "do not match its header"),
        ("a,b,c\n1,2,3\n4,5\n", "utf-8", "Line 3 .* has 2 cells"),
        ("3,1,2\n1,2,3\n", "utf-8", "holds answers"),
        ("é,b\n1,2\n", "latin-1", "UTF-8"),
    ],
)
def test_bad_files_name_the_cause(read, text, encoding, message):
    with pytest.raises(ValueError, match=message):
        read(text, encoding)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    table = pd.DataFrame({"=x": [-1.5, 2.0]}, pd.Index(["=1+1", "ok"], name="id"))
    write_csv(table, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["id,'=x", "'=1+1,-1.5", "ok,2.0"]


@given(n=st.integers(1, 400), n_items=st.integers(1, 12), seed=st.integers(0, 99))
def test_packing_loses_nothing(n, n_items, seed):
    random = np.random.default_rng(seed)
    n_options = random.integers(2, 5, n_items)
    options = random.integers(-1, n_options[:, None], (n_items, n)).astype(np.int8)
    weights = random.integers(0, 3, n).astype(float)
    patterns, position = pack(options, n_options, weights)
    rows = np.asarray(patterns.answers).swapaxes(1, 2).reshape(-1, n_items)
    assert (rows[position] == options.T).all()
    assert (patterns.weights.ravel() @ (rows >= 0) == (options >= 0) @ weights).all()
    assert (patterns.answered[0] == (options >= 0) @ weights).all()
