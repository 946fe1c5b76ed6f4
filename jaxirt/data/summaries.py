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
# These are people's names too, and so count only beside the numbers that they stand for.
NAMELIKE = re.compile(r"\s*(valid )?(min|max|count|n)( scores?)?\W*", re.IGNORECASE)
# How many rows at the end are judged by their numbers, and how many of those by their label too.
LAST, LAST_LABELLED = 8, 3
# Among fewer rows, one can be a summary of the others by chance.
FEWEST = 10


def refuse_summaries(table: pd.DataFrame, labelled: Collection) -> None:
    """Go by the text in the `labelled` columns, and by the numbers."""
    numbers, end = table.select_dtypes("number"), table.tail(1000).dropna(how="all").index[-LAST:]
    for row in end:
        cells, above = numbers.loc[row].dropna(), numbers.iloc[:row]
        for name in labelled if row in end[-LAST_LABELLED:] else ():
            _refuse_label(table[name], row, cells, above)
        if row < FEWEST:
            continue
        if _are_totals(cells, above):
            raise ValueError(f"Row {row + 1} holds the totals of its columns. Delete it.")
        if _are_means(cells, above):
            raise ValueError(f"Row {row + 1} holds fractions, like a row of means. Delete it.")


def _refuse_label(labels: pd.Series, row: int, cells: pd.Series, above: pd.DataFrame) -> None:
    if not isinstance(label := labels[row], str):
        return
    if LABELS.fullmatch(label) and (labels == label).sum() == 1:
        raise ValueError(f"The row {label!r} at the end is a summary, not a person. Delete it.")
    if row < FEWEST or len(cells) < 2 or not (word := NAMELIKE.fullmatch(label)):
        return
    statistic = "count" if word[2].lower() == "n" else word[2].lower()
    if all(cells == above[cells.index].agg(statistic)):
        kind = "counts" if statistic == "count" else "extremes"
        raise ValueError(
            f"The row {label!r} at the end holds the {kind} of its columns. Delete it or, if it "
            "is a person, move it to the top."
        )


def _are_totals(cells: pd.Series, above: pd.DataFrame) -> bool:
    """A person can equal the sum of a column that is nearly all zeros, but not exceed the rest."""
    sums = (math.isclose(cell, above[name].sum(), rel_tol=1e-3) for name, cell in cells.items())
    return all(sums) and (cells > above[cells.index].max()).sum() > 1


def _are_means(cells: pd.Series, above: pd.DataFrame) -> bool:
    """Whether most cells are the first fraction in their column."""
    first, most = cells.index[cells % 1 > 0], max(2, len(cells) / 2)
    # The nearest rows settle a column of measurements at once.
    for rows in above.tail(100), above:
        if len(first) > most:
            first = first[~(rows[first] % 1 > 0).any().to_numpy()]
    return len(first) > most
