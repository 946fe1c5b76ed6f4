"""The flags that several commands share."""

import csv
from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[Path, typer.Option(help="Folder for the results.", show_default=False)]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results there.")]
Report = Annotated[bool, typer.Option(help="Write report.html, which takes the most time.")]
List = list[str] | None
Text = str | None

File = Annotated[Path, typer.Argument(help="CSV, TSV, .xlsx, .sav, .dta or .parquet file.")]
Id = Annotated[Text, typer.Option(help="Column that identifies people.")]
Group = Annotated[Text, typer.Option(help="Column of group labels.")]
Item = Annotated[Text, typer.Option(help="In a long file, the column that names the item.")]
Response = Annotated[Text, typer.Option(help="In a long file, the column of answers.")]
Items = Annotated[List, typer.Option(help="Item columns, as N1,N2,N3. Default: all.")]
Reverse = Annotated[List, typer.Option(help="Reverse-keyed items.")]
Frequency = Annotated[Text, typer.Option(help="Column of people per row.")]
Weights = Annotated[Text, typer.Option(help="Column of sampling weights.")]
Categories = Annotated[List, typer.Option(help="Codes from lowest to highest.")]
Missing = Annotated[List, typer.Option(help="Codes of missing answers, as -99,9.")]
# How to read a file, where it leaves that open.
Sep = Annotated[
    Text,
    typer.Option(
        help="Character between columns. Default: a comma, semicolon, tab or bar.",
        callback=lambda sep: "\t" if sep in ("tab", "\\t") else sep,
    ),
]
Decimal = Annotated[Text, typer.Option(help="Decimal mark, a point or a comma.")]
Encoding = Annotated[Text, typer.Option(help="Such as cp1252 or utf-16. Default: UTF-8.")]
Header = Annotated[int | None, typer.Option(help="Line of the column names, from 1; 0 for none.")]
Skip = Annotated[int | None, typer.Option(help="Rows between the header and the first person.")]
Sheet = Annotated[Text, typer.Option(help="Name of the workbook's sheet.")]


def split(values: List) -> list[str]:
    """A flag may be repeated, and each value may be a list with commas, quoted as in CSV."""
    lines = (line for value in values or () for line in value.splitlines())
    rows = csv.reader(lines, skipinitialspace=True)
    return [part.strip() for row in rows for part in row]
