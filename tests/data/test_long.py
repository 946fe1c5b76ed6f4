import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxirt

ROWS = {
    "id": ["07", "08", "07", "08", "09"],
    "item": ["q10", "q2", "q2", "q10", "q2"],
    "resp": [1, 0, 1, -9, None],
    "site": ["b", "a", "b", "a", "a"],
    "w": [2, 1, 2, 1, 3],
}


@given(n=st.integers(1, 30), n_items=st.integers(1, 12), seed=st.integers(0, 99))
def test_long_rows_in_any_order_are_the_wide_table(n, n_items, seed):
    random = np.random.default_rng(seed)
    wide = pd.DataFrame(random.choice([-1, 2, 3, 5, np.nan], (n, n_items))).add_prefix("q")
    long = wide.reset_index().melt("index", var_name="what").sample(frac=1, random_state=seed)
    data = jaxirt.Responses.from_long(long, id="index", item="what", response="value")
    expected = jaxirt.Responses(wide.loc[long["index"].unique()])
    assert (data.items, data.codes) == (expected.items, expected.codes)
    assert data.ids.equals(expected.ids) and (data.answers == expected.answers).all()


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_columns_that_describe_people(kind):
    data = jaxirt.Responses.from_long(kind(ROWS), group="site", weights="w", missing=[-9])
    assert data.ids.tolist() == ["07", "08", "09"] and data.items == ("q2", "q10")
    assert (data.membership.tolist(), data.weights.tolist()) == ([1, 0, 0], [2, 1, 3])
    assert data.answers.tolist() == [[1, 0, -1], [0, -1, -1]]


def test_other_items_are_left_out_with_their_faults():
    rows = ROWS | {"item": ["age", "q2", "age", "q10", "q2"], "resp": ["old", 0, 31, 1, 1]}
    data = jaxirt.Responses.from_long(rows, items=["q10", "q2"])
    assert data.answers.tolist() == [[-1, 0, -1], [-1, 0, 1]]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            {"id": ["07", "08", "07", "08", "08"]},
            {},
            "'08' answers item 'q2' twice, in rows 2 and 5",
        ),
        ({"id": ["07", None, "07", "08", "09"]}, {}, "'id' is empty in row 2"),
        ({"item": ["a", "b", "c", "", "a"]}, {}, "'item' is empty in row 4"),
        ({"site": list("babba")}, {"group": "site"}, "differs for '08' between rows 2 and 4"),
        ({}, {"categories": [0, 1]}, "'q10' has the answer -9 in row 4"),
        ({}, {"items": ["q2", "q3"]}, "no item: 'q3'"),
        ({}, {"response": "answer"}, "no column: 'answer'"),
    ],
)
def test_bad_rows_are_named(change, options, message):
    with pytest.raises(ValueError, match=message):
        jaxirt.Responses.from_long(ROWS | change, **options)
