"""Rows at the end of a spreadsheet that sum up its columns, and would pass for people."""

import math
import re
from collections.abc import Collection

import pandas as pd

LABELS = re.compile(
    r"\s*(grand )?(totals?|sum|mean|average|median|m(in|ax)imum|gesamt|summe|mittelwert|moyenne)"
    r"( scores?)?\W*",
    re.IGNORECASE,
)
# These are people's names too, and so count only beside the columns' extremes.
EXTREMES = re.compile(r"\s*(min|max)\W*", re.IGNORECASE)
# How many rows at the end are looked at.
LAST = 8
# Among fewer rows, one can be a summary of the others by chance.
FEWEST = 10


def refuse_summaries(table: pd.DataFrame, labelled: Collection) -> None:
    """Go by the text in the `labelled` columns, and by the numbers."""
    numbers = table.select_dtypes("number")
    for row in table.index[-LAST:]:
        cells, above = numbers.loc[row].dropna(), numbers.iloc[:row]
        for name in labelled:
            if not isinstance(label := table.at[row, name], str):
                continue
            if LABELS.fullmatch(label) and (table[name] == label).sum() == 1:
                raise ValueError(
                    f"The row {label!r} at the end is a summary, not a person. Delete it."
                )
            if (word := EXTREMES.fullmatch(label)) and _are_extremes(cells, above, word[1].lower()):
                raise ValueError(
                    f"The row {label!r} at the end holds the extremes of its columns. Delete it "
                    "or, if it is a person, move it to the top."
                )
        if row >= FEWEST and _are_totals(cells, above):
            raise ValueError(f"Row {row + 1} holds the totals of its columns. Delete it.")
        if row >= FEWEST and _are_means(cells, above):
            raise ValueError(f"Row {row + 1} holds fractions, like a row of means. Delete it.")


def _are_extremes(cells: pd.Series, above: pd.DataFrame, which: str) -> bool:
    return len(above) >= FEWEST and len(cells) > 1 and all(cells == above[cells.index].agg(which))


def _are_totals(cells: pd.Series, above: pd.DataFrame) -> bool:
    """A person can equal the sum of a column that is nearly all zeros, but not exceed the rest."""
    sums = (math.isclose(cell, above[name].sum(), rel_tol=1e-3) for name, cell in cells.items())
    return all(sums) and (cells > above[cells.index].max()).sum() > 1


def _are_means(cells: pd.Series, above: pd.DataFrame) -> bool:
    """Whether most cells are fractions, under a thousand rows that have none."""
    broken, most = cells.index[cells % 1 > 0], max(2, len(cells) / 2)
    return len(broken) > most and (~(above.tail(1000)[broken] % 1 > 0).any()).sum() > most
