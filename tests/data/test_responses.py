import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxirt
from jaxirt.data.missing_codes import likely_missing_codes, outlying_codes
from jaxirt.data.packing import pack
from jaxirt.data.screening import calibration_coding

GOOD = {"a": [0, 1, 2, 1], "b": [1, 0, 1, 0], "c": [3, 3, 1, 5]}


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


@given(
    codes=st.sets(st.sampled_from([-999, -128, -99, 0, 1, 0.5, 127, 128, 256, 1e10]), min_size=1),
    gaps=st.booleans(),
)
@settings(max_examples=60)
def test_a_long_column_is_coded_like_a_short_one(codes, gaps):
    short = pd.DataFrame({"a": [*codes, *[np.nan] * gaps]})
    few, many = jaxirt.Responses(short), jaxirt.Responses(short.loc[np.tile(short.index, 10_000)])
    assert many.codes == few.codes == {"a": tuple(sorted(codes))}
    assert (many.answers == np.tile(few.answers, 10_000)).all()


def test_missing_values_from_r_take_no_answer_with_them():
    table = np.full((17, 17 * 17), 2.0)
    columns = np.arange(17 * 17)
    table[columns // 17, columns] = 0
    table.view(np.uint64)[columns % 17, columns] = 0x7FF00000000007A2
    assert ((jaxirt.Responses(table).answers < 0).sum(1) == 1).all()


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
        (GOOD | {"d": [[0], [1, 2], [], [1]]}, {}, "'d' holds lists"),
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
        (GOOD | {"Weight": [1, 2, 2, 1]}, {}, "'Weight' has the name of a column that is no item"),
        (GOOD | {"age": [1, 2, 2, 1]}, {"categories": range(6)}, "'age' has the name"),
        (GOOD | {"d": [0.83, 1.27, 1.1, 0.83]}, {}, "'d' holds uneven fractions"),
        (GOOD | {"d": [1, -99, 1, 1]}, {}, "'d' holds -99"),
        (GOOD | {"d": list("xyzx")}, {"unordered": ["d"]}, "'d' has no order"),
        ({"id": range(500)}, {}, "'id' has 500 different values"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        jaxirt.fit(jaxirt.Responses(table, **options))


@pytest.mark.parametrize(
    ("column", "options"),
    [
        ({"weight": [1, 2, 2, 1]}, {"items": ["a", "weight"]}),
        ({"weight": [1, 2, 2, 1]}, {"categories": {"weight": [1, 2]}}),
        ({"d": [0, 0.33, 0.67, 1]}, {}),
        ({"d": [0, 1, 2, 9]}, {"categories": {"d": [0, 1, 2, 9]}}),
    ],
)
def test_a_declaration_settles_a_doubt(column, options):
    coding = calibration_coding(jaxirt.Responses(GOOD | column, **options))
    assert coding.items[-1].labels == tuple(sorted(set(*column.values())))


def test_every_kind_of_table_gives_the_same_answers():
    columns, words = {"item1": [2, None, 0, 1], "item2": [0, 1, 1, None]}, ["low", "mid", "high"]
    plain = pd.DataFrame(columns)
    worded = {name: [x if x is None else words[x] for x in own] for name, own in columns.items()}
    tables = [
        plain.astype("Int8"),
        plain.astype("Float64"),
        plain.astype("int64[pyarrow]"),
        plain.astype("category"),
        plain.astype("Int8").astype("string"),
        pd.DataFrame(worded, dtype=pd.CategoricalDtype(words, ordered=True)),
        pl.DataFrame(columns),
        pl.DataFrame(worded, dict.fromkeys(worded, pl.Enum(words))),
        plain.to_numpy(),
        jax.device_put(plain.to_numpy(np.float32)),
    ]
    for table in tables:
        data = jaxirt.Responses(table)
        assert data.items == ("item1", "item2")
        assert data.answers.tolist() == [[2, -1, 0, 1], [0, 1, 1, -1]]
    for table in (
        pl.DataFrame(worded).cast(pl.Categorical),
        pd.DataFrame(worded, dtype="category"),
    ):
        with pytest.raises(ValueError, match="give their order"):
            jaxirt.Responses(table)


def test_a_missing_code_that_stands_apart_is_no_group():
    table = pd.DataFrame({"q": [1, 2, 1], "site": [1, 2, -99]})
    with pytest.raises(ValueError, match="'site' names no group in row 3"):
        jaxirt.Responses(table, group="site", missing=[-99])
    sites = pd.DataFrame({"q": 1, "site": range(1, 10)})
    assert len(jaxirt.Responses(sites, group="site", missing=[9]).groups) == 9


@pytest.mark.parametrize(
    "labels", [["female", "male", "-99"], ["01", "02", "-9", "03"], ["01", "02", "99", "03"]]
)
def test_a_missing_code_among_words_or_padded_numbers_is_no_group(labels):
    with pytest.raises(ValueError, match="'g' names no group in row 3"):
        jaxirt.Responses({"q": 1, "g": labels}, group="g", missing=[int(labels[2])])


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
        ([-2, -1, 1, 2, 3, 4, 5], [-2, -1]),
        ([1, 2, 3, 4, 5, 7, 8, 9], [7, 8, 9]),
        ([1, 2, 3, 4, 5, 7, 8], [7, 8]),
        ([-4, -1, 1, 2, 3, 4, 5], [-4, -1]),
        ([-5, -4, -2, -1, 1, 2, 3, 4, 5], [-5, -4, -2, -1]),
        ([-3, -2, -1, 1, 2, 3, 4], [-3, -2, -1]),
        ([-2, -1, 1, 2], [-2, -1]),
        ([-3, -2, 0, 1, 2, 3, 4, 5], [-3, -2]),
        ([-3, -2, -1, 1, 2, 3], []),
        ([-3, -1, 0, 1, 2, 3], []),
        ([-3, -1, 1, 3, 5], []),
        ([0, 1, 2, 3, 4, 5, 7, 8], []),
        ([-2, -1, 0, 1, 2, 3], []),
        ([1, 3, 5, 7, 9], []),
        ([-2, -1, 0, 1, 2], []),
        ([0, 1, 2, 5], []),
        (range(11), []),
    ],
)
def test_likely_missing_codes(codes, suspects):
    assert likely_missing_codes(codes) == suspects


def test_an_item_may_miss_an_end_of_the_others_bipolar_scale():
    full, short = [-3, -2, -1, 1, 2, 3], [-2, -2, -1, 1, 2, 3]
    with pytest.warns(jaxirt.FitWarning, match="nobody chose.*0 of 'c'"):
        coding = calibration_coding(jaxirt.Responses({"a": full, "b": full, "c": short}))
    assert coding.n_options.tolist() == [6, 6, 5]
    with pytest.warns(jaxirt.FitWarning):
        assert calibration_coding(jaxirt.Responses({"c": short, "a": full})).mask.sum() == 11
    with pytest.raises(ValueError, match="'c' holds -2, -1"):
        calibration_coding(jaxirt.Responses({"a": np.abs(full), "b": np.abs(full), "c": short}))


def test_a_tail_may_cross_zero_but_a_heap_of_codes_may_not():
    values = np.random.default_rng(1).normal(10, 5, 300).round()
    assert (values < 0).any() and not outlying_codes(*np.unique(values, return_counts=True))
    coded = np.append(np.abs(values), [-3, -4] * 30)
    assert outlying_codes(*np.unique(coded, return_counts=True)) == [-4, -3]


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


def test_items_are_left_out_by_their_whole_name():
    data = jaxirt.Responses({"q1": [0, 1], "q10": [1, 2], "q2": [3, 4]})
    assert data.without("q10").codes == {"q1": (0, 1), "q2": (3, 4)}
    assert data.without(["q1"]).answers.shape == (2, 2)
    with pytest.raises(ValueError, match="no item: 'q3'"):
        data.without(["q3"])


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(jaxirt.FitWarning, match="nobody chose") as caught:
        calibration_coding(jaxirt.Responses(GOOD, categories=range(6)))
    assert caught[0].filename == __file__


def test_only_a_keyed_item_has_a_key():
    data = jaxirt.Responses({"a": [0, 1, None, 1], "b": ["x", "y", "z", None]}, key={"b": "y"})
    assert [x.key for x in calibration_coding(data, missing_option=True).items] == [None, "y"]


def beside_five_point_items(codes, **options):
    table = {"x": np.resize(np.array(codes, object), 6)} | dict.fromkeys("ab", (1, 2, 3, 4, 5, 5))
    return calibration_coding(jaxirt.Responses(table, items=list(table), **options)).items[0]


def test_a_reversed_item_is_mirrored_between_its_ends():
    with pytest.warns(jaxirt.FitWarning, match="nobody chose"):
        assert beside_five_point_items([1, 2, 3, 5], reverse=["x"]).scores == (1, 3, 4, 5)
    with pytest.warns(jaxirt.FitWarning, match="'x' lacks an end code"):
        assert beside_five_point_items([1, 2, 3, 4], reverse=["x"]).scores == (1, 2, 3, 4)
    with pytest.warns(jaxirt.FitWarning, match="nobody chose"):
        item = beside_five_point_items([1, 2, 3, 4], reverse=["x"], categories=range(1, 6))
    assert item.scores == (2, 3, 4, 5)
    assert beside_five_point_items([1, 2], reverse=["x"]).scores == (1, 2)


@pytest.mark.parametrize(
    ("stray", "message"), [(7, "7, which looks like"), (11, "11, which"), (3.14, "like a mean")]
)
@pytest.mark.filterwarnings("ignore:Options that nobody chose")
def test_a_code_off_the_run_of_the_scale_is_refused(stray, message):
    codes = [1, 2, 3, 4, 5, stray]
    with pytest.raises(ValueError, match=message):
        beside_five_point_items(codes)
    assert len(beside_five_point_items(codes, missing=[stray]).labels) == 5
    assert beside_five_point_items(codes, key={"x": stray}).key == stray


@pytest.mark.filterwarnings("ignore:Options that nobody chose")
@pytest.mark.parametrize("codes", [(0, 1, 2, 4), (0, 66.7, 100)])
def test_uneven_scoring_that_the_items_share_is_kept(codes):
    coding = calibration_coding(jaxirt.Responses(dict.fromkeys("abc", codes), items=list("abc")))
    assert coding.items[0].labels == codes


def test_a_distractor_that_nobody_chose_is_still_wrong():
    table = {"a": list("ABCD"), "b": list("ABCD"), "c": list("ABAB")}
    coding = calibration_coding(
        jaxirt.Responses(table, key=dict.fromkeys("abc", "A")), right_wrong="abc"
    )
    assert coding.options(coding.responses({"a": "A", "b": "B", "c": "D"})).tolist() == [
        [1],
        [0],
        [0],
    ]
    with pytest.raises(ValueError, match="'c' has the answer 'Z'"):
        coding.responses({"a": "A", "b": "B", "c": "Z"})
