"""Reading answers from files."""

import os
import re
from collections.abc import Collection, Hashable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from jaxirt.data import delimited, formats
from jaxirt.data.codes import BLANKS, as_code, is_number, many, require
from jaxirt.data.groups import absent_labels
from jaxirt.data.responses import ByItem, Responses

READING = ("sep", "decimal", "encoding", "header", "skip", "sheet")
LONG = {"id": "id", "item": "item", "response": "resp"}
# Value labels that stand for no answer, alone or with their like: "Don't know / no opinion".
_ABSENT = (
    r"missing|refus(ed|al)|(refused?|declined?|prefer not) to (answer|say|state|respond|disclose)|"
    r"(don.?t|do not) know|dk|n/?a|no (answer|response)|inapplicable|skipped|"
    r"not (applicable|asked|answered|ascertained)|does(n.?t| not) apply"
)
_ALIKE, _OR = rf"({_ABSENT}|no opinion|(not |un)sure|unknown|declined)", r"\s*([/,;]| or )\s*"
NO_ANSWER = re.compile(rf"\W*({_ALIKE}{_OR})*({_ABSENT})({_OR}{_ALIKE})*\W*", re.IGNORECASE)
# These can be the middle of a scale, and stand for no answer only after all the other codes.
_UNDECIDED = re.compile(
    r"\W*(no opinion|(not |un)sure|unknown|undecided|can(.?t|not) say|not relevant)\W*",
    re.IGNORECASE,
)


def read(path: str | os.PathLike, **options: Any) -> Responses:
    """Read answers from CSV, TSV, Excel (.xlsx), SPSS (.sav), Stata (.dta) or Parquet.

    The options are those of `Responses` and of `read_table`. With `item=` or `response=`, or with
    the columns `id`, `item` and `resp`, the file is long: a row for each answer.
    """
    reading = {name: options.pop(name) for name in READING if name in options}
    options = {name: value for name, value in options.items() if value is not None}
    table = open_table(path, options, **reading)
    return (Responses.from_long if _is_long(table, options) else Responses)(table, **options)


def read_table(
    path: str | os.PathLike, *, id: Hashable | None = None, missing: ByItem = (), **reading: Any
) -> pd.DataFrame:
    """A file as a plain table, in which numbers are numbers and missing values NaN.

    Args:
        path: A file of any kind that `read` takes.
        id: A column that stays as typed.
        missing: Further codes of missing values: one list, or a list per column.
        sep: The character between columns; by default a comma, semicolon, tab or bar.
        decimal: "." or ",", where the file leaves it open.
        encoding: That of a text file which is not UTF-8, such as "cp1252" or "utf-16".
        header: The line that names the columns, from 1, or 0 for none. By default, titles and
            notes above it are passed over.
        skip: The number of rows between the header and the first person.
        sheet: The name of a workbook's sheet.
    """
    table = open_table(path, {"id": id, "missing": missing}, **reading)
    named = [*(missing if isinstance(missing, Mapping) else ()), *([] if id is None else [id])]
    require("The table has no column", named, table.columns)
    for name in table.columns:
        if name != id and (codes := _declared(missing, name)):
            table[name] = table[name].mask(table[name].isin(codes)).infer_objects()
    return table


def open_new(
    path: str | os.PathLike,
    missing: Mapping,
    categories: Mapping,
    roles: Mapping,
    given: Mapping,
    **reading: Any,
) -> tuple[pd.DataFrame, dict]:
    """A file of new data for a model, and the roles of its columns.

    `missing` has every item of the model. Columns of the calibration's `roles` may be absent, but
    not those that are `given` in their place.
    """
    given = {role: name for role, name in given.items() if name is not None}
    roles = {**({} if "id" in missing else {"id": "id"}), **roles, **given}
    declared = {"items": list(missing), "missing": missing, "categories": categories}
    table = open_table(path, roles | declared, **reading)
    require("The table has no column", given.values(), table.columns)
    # A text file spells every name as text, even if the calibration's were numbers.
    spelled: dict = {str(name): name for name in missing}
    if (item := roles.get("item", "item")) in table and item not in spelled:
        table[item] = table[item].map(lambda name: spelled.get(name, name))
    return table.rename(columns=spelled), roles


def open_table(
    path: str | os.PathLike,
    options: Mapping,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    skip: int | None = None,
) -> pd.DataFrame:
    """The file's table, made ready for `Responses` with these options."""
    path, suffix = Path(path).expanduser(), Path(path).suffix.lower()
    # An absent file raises its own error here, before a library can call it damaged.
    path.stat()
    named = {options.get(role) for role in ("id", "item", "group")}
    typed = named | {role for role in ("id", "item") if not options.get(role)}
    try:
        if suffix in formats.UNREAD:
            raise ValueError(f"{suffix} files are not read. Save the table as CSV or .xlsx.")
        if sheet is not None and suffix not in formats.WORKBOOKS:
            raise ValueError("Only a workbook has sheets. Leave out sheet=.")
        if suffix in formats.TYPED:
            if header is not None or skip:
                raise ValueError(f"{suffix} files name their columns. Leave out header= and skip=.")
            table, labels = formats.typed_table(path, encoding)
            # An index is the ids already, unless its name is given a role or the table is long.
            long = _is_long([*table, table.index.name], options)
            if table.index.name in (typed if long else named) - {None, *table}:
                table = table.reset_index()
            for name in labels:
                table[name] = _labelled(table[name], labels[name], options)
            for name in typed & set(table.select_dtypes(float)):
                table[name] = table[name].convert_dtypes()
        else:
            layout: dict = {"sep": sep, "decimal": decimal, "header": header, "skip": skip}
            if suffix in formats.WORKBOOKS:
                text = formats.sheet_text(path, sheet, decimal or ".").encode()
                layout["sep"] = ","
            else:
                text, layout["path"] = formats.plain_text(path, encoding)
            table = delimited.parse(text, typed=typed, blanks=_blanks(options), **layout)
            table = _with_row_labels(table, options)
    except UnicodeError:
        raise ValueError(
            f'{path.name}: The file is not {encoding or "UTF-8"} text. Give encoding="utf-16" for '
            'Excel\'s "Unicode Text", encoding="cp1252" for Western Windows CSV, or save it as '
            '"CSV UTF-8".'
        ) from None
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None
    # Where every person has an id or a weight, a row of nothing is spacing and not a person.
    roles = (options.get(role) for role in ("id", "group", "frequency", "weights", "item"))
    name = next((name for name in (*roles, "resp") if name in table), None)
    if name is not None and table[name].isna().any():
        table = table.dropna(how="all")
    return table


def long_roles(columns: Collection, roles: Mapping) -> dict:
    """The columns of a long table, under these names or the usual; none if any is absent."""
    names = {role: name if roles.get(role) is None else roles[role] for role, name in LONG.items()}
    return names if all(name in columns for name in names.values()) else {}


def _is_long(columns: Collection, options: Mapping) -> bool:
    return "item" in options or "response" in options or bool(long_roles(columns, options))


def _blanks(options: Mapping) -> frozenset[str]:
    """The text that is a missing value in every column."""
    missing = options.get("missing")
    # A word that only some items declare missing may be an answer to another.
    codes = () if isinstance(missing, Mapping) else _declared(missing)
    words = {code for code in codes if isinstance(code, str)}
    return (BLANKS | words) - set(_declared(options.get("categories")))


def _with_row_labels(table: pd.DataFrame, options: Mapping) -> pd.DataFrame:
    """An unnamed first column of distinct values is the row labels that R and pandas save."""
    name = delimited.ROW_LABELS
    if name in table and name != options.get("id") and table[name].dropna().is_unique:
        return table.dropna(how="all").set_index(name).rename_axis("label")
    return table


def _labelled(column: pd.Series, labels: dict, options: Mapping) -> Any:
    """Codes give the order, but options may speak of their labels, and groups are named by them."""
    name = column.name
    missing, categories, key = (
        _declared(options.get(option), name) for option in ("missing", "categories", "key")
    )
    column = column.mask(column.isin([code for code in labels if labels[code] in missing]))
    shown = {code: labels.get(as_code(code), code) for code in sorted(column.dropna().unique())}
    if name == options.get("group"):
        # Under its label, a code for no answer would pass for a group.
        absent = absent_labels(set(map(as_code, shown)), set(missing))
        shown |= {code: code for code in shown if code in absent}
    if name in (options.get("group"), options.get("item")):
        return pd.Categorical(column.map(shown), list(dict.fromkeys(shown.values())))
    if any(isinstance(code, str) and code in labels.values() for code in (*categories, *key)):
        return column.mask(column.isin(missing)).map(shown)
    items, roles = options.get("items"), [options.get(x) for x in ("id", "frequency", "weights")]
    used = items is None or name in many(items) or name == options.get("response", "resp")
    if used and name not in roles and not categories:
        # Beside "Applies fully", "Does not apply" is the end of a scale.
        words = str(labels).lower()
        answers = [x for x in labels if is_number(x) and not NO_ANSWER.fullmatch(str(labels[x]))]
        last = sorted({*answers, *filter(is_number, map(as_code, shown))} - set(missing))[-1:]
        rated = "applies" in words
        # "Not sure" ends a scale that starts at "Very sure".
        last = [] if max(words.count("sure"), words.count("relevant")) > 1 else last
        for code, label in shown.items():
            anchor = rated and "apply" in str(label).lower()
            absent = NO_ANSWER.fullmatch(str(label))
            absent = absent or (
                code in last and len(shown) > 2 and _UNDECIDED.fullmatch(str(label))
            )
            if code not in missing and not anchor and absent:
                raise ValueError(
                    f"Column {name!r} holds {as_code(code)!r}, labelled {label!r}, which the file "
                    "does not declare missing. List it in missing=, or in categories= if it is an "
                    "answer."
                )
    return column


def _declared(option: Any, name: Hashable | None = None) -> Collection:
    """The codes that an option gives one column or, without a name, any."""
    if not isinstance(option, Mapping):
        return [] if option is None else list(map(as_code, many(option)))
    lists = option.values() if name is None else [option.get(name, ())]
    return [as_code(code) for codes in lists for code in many(codes)]
