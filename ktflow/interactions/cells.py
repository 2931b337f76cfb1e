"""The rules for single values: text, numbers, outcomes, concepts, order ids and sides of the split.

A file's cells are text. A frame's numbers and times may stay as they are, which spares writing and parsing them.
"""

import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions import limits
from ktflow.interactions.account import place
from ktflow.interactions.options import setting
from ktflow.interactions.students import FOLDS
from ktflow.interactions.table import JOINER
from ktflow.system.frames import joined, unguarded

FEW_VALUES = 1000
# Ids are spared these: a student can be "NA", and a concept "null".
NO_VALUE = r"(?i)^(#?n/?a|nan|nat|null|none|\\n|\.|-)$"
NO_CONCEPT = {"", "NA", "N/A", "#N/A"}
RIGHT = ["true", "t", "yes", "y", "correct", "right"]
WRONG = ["false", "f", "no", "n", "incorrect", "wrong", "hint"]
SIDES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SIDES |= dict.fromkeys(("valid", "validation", "val", "dev"), "valid")
SIDES |= {f"fold{number}": f"fold{number}" for number in range(FOLDS)}
_PLAIN = r"^[!-&(-~]([ -~]*[!-~])?$"  # ASCII with no space at its ends and no apostrophe in front
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_PRINTED_LIST = re.compile(rf"\[(({_QUOTED.pattern})[, ]*)*\]")
_DECIMAL_POINT = r"^-?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?$"
_DECIMAL_COMMA = r"^-?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?$"


def refuse(rows: pl.DataFrame, values: pl.Series, bad: pl.Series, problem: str, fix: str) -> None:
    if bad.any():
        raise UserError(f"{problem}: {example(rows, values, bad, count=3)}.\n{fix}")


def example(rows: pl.DataFrame, values: pl.Series, chosen: pl.Series, count: int = 1) -> str:
    """The first few distinct values among the chosen, and where they stand."""
    found = rows.with_columns(value=values).filter(chosen).unique("value", keep="first", maintain_order=True)
    return "; ".join(f"{str(row['value'])[:60]!r} ({place(row)})" for row in found.head(count).iter_rows(named=True))


def on_distinct(values: pl.Series, rule: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Applies a costly rule once to each distinct value. For a few values, finding those would cost more."""
    results = rule(distinct := values.unique() if len(values) > FEW_VALUES else values)
    return results if distinct is values else values.replace_strict(distinct, results, return_dtype=results.dtype)


def as_text(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    """The text that a CSV would hold."""
    if isinstance(kind, pl.List | pl.Array):
        return joined(column.cast(pl.List(kind.inner)).list.eval(as_text(pl.element(), kind.inner)))  # type: ignore[arg-type]
    if isinstance(kind, pl.Struct):
        return column.struct.json_encode()
    if isinstance(kind, pl.Duration):
        return as_text(column.dt.total_seconds(fractional=True), pl.Float64())
    if isinstance(kind, pl.Binary):
        return column.bin.encode("hex")
    if kind.is_float():
        # Whole numbers become floats wherever pandas meets a gap; the id is still 7, not 7.0.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def json_as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list):
        return "|".join(str(item).replace("|", r"\|") for item in value if item is not None)
    return json.dumps(value)


def clean(rows: pl.DataFrame, slot: str, missing: tuple[str, ...] = ()) -> pl.Series:
    """Stripped text in one Unicode form, null where blank."""
    text = rows[slot]
    if text.dtype != pl.String:
        text = rows.select(as_text(pl.lit(text), text.dtype).alias(slot)).to_series()
    if not missing and text.estimated_size() < limits.CELL_CHARACTERS and text.str.contains(_PLAIN).all():
        return text
    text = text.str.strip_chars()
    characters = text.str.len_chars()
    too_long = f"A cell is longer than the limit of {limits.CELL_CHARACTERS:,} characters"
    refuse(rows, text, characters > limits.CELL_CHARACTERS, too_long, f"Leave its column out: {setting('ignore')}.")
    if (characters != text.str.len_bytes()).any():
        text = text.str.normalize("NFC")
    if text.str.starts_with("'").any():
        text = unguarded(text)
    blank = (characters == 0) | text.is_in(missing) if missing else characters == 0
    return text.set(blank.fill_null(False), None) if blank.any() else text


def plain_digits(text: pl.Series) -> pl.Series:
    """Whole numbers without what pandas and spreadsheets add: `.0`, and marks between the thousands."""
    text = text.str.normalize("NFKC").zip_with(text.str.contains(r"^[\d.,\s-]+$"), text)  # full-width digits
    text = text.str.replace(r"^(-?\d+)[.,]0$", "$1")
    return text.str.replace_all(r"[.,\s]", "").zip_with(text.str.contains(r"^-?[1-9]\d{0,2}([.,\s]\d{3})+$"), text)


def refuse_rounded(rows: pl.DataFrame, text: pl.Series, what: str) -> None:
    """A spreadsheet saves 123456789012 as 1.23457E+11, and many values become one."""
    if text.dtype == pl.String and text.str.contains("E+", literal=True).any():
        rounded = text.str.contains(r"^\d[.,]\d{1,7}E\+(09|[1-9]\d)$")
        refuse(rows, text, rounded, f"A spreadsheet has rounded the {what}", "Use the original export.")


def with_values(text: pl.Series) -> pl.Series:
    """Null where a cell only says that it has no value."""
    if text.dtype != pl.String:
        return text.fill_nan(None) if text.dtype.is_float() else text
    return text.set(text.str.contains(NO_VALUE).fill_null(False), None)


def numbers(text: pl.Series, decimal_comma: bool) -> pl.Series:
    """Null where a cell is no finite number. The column's other values tell what 1,234 is, else `decimal_comma`."""
    if text.dtype == pl.String and _has_thousands_points(text, decimal_comma):
        return text.str.replace_all(".", "", literal=True).cast(pl.Float64, strict=False)
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        text = text.str.normalize("NFKC").str.replace_all(r"(\d)[\s'\u2019](\d{3})", "$1$2")
        text = text.str.replace_all(r"(\d{3})[\s'\u2019](\d{3})", "$1$2")
        text = text.str.replace("\u2212", "-").str.replace(r"\s*%$", "")
        point, comma = text.str.contains(_DECIMAL_POINT), text.str.contains(_DECIMAL_COMMA)
        tells_point, tells_comma = (point & ~comma).any(), (comma & ~point).any()
        if tells_point == tells_comma:
            tells_comma = decimal_comma and text.str.contains(",").any()
        if tells_comma:
            text = text.str.replace_all(".", "", literal=True).str.replace(",", ".").zip_with(comma, text)
        else:
            text = text.str.replace_all(",", "").zip_with(point, text)
        values = text.cast(pl.Float64, strict=False)
    return values.set(~values.is_finite().fill_null(True), None)


def quantities(text: pl.Series, decimal_comma: bool) -> pl.Series:
    """The numbers of a context or outcome column, where true and false are 1 and 0."""
    if text.cast(pl.Float64, strict=False).null_count() == text.null_count():
        return numbers(text, decimal_comma)
    flags = with_values(text).str.to_lowercase().replace({"true": "1", "false": "0"})
    return on_distinct(flags, lambda distinct: numbers(distinct, decimal_comma))


def _has_thousands_points(text: pl.Series, decimal_comma: bool) -> bool:
    """As in 998, 999, 1.000: some values have three digits after a point, and only the small ones have no point."""
    pointed = text.str.contains(".", literal=True)
    if not pointed.any() or pointed.all() or not text.str.contains(r"^-?(0|[1-9]\d{0,2}(\.\d{3})*)$").all():
        return False
    # Whatever writes the fraction 1.21 as 1.210 also writes 998 as 998.000.
    return decimal_comma or ((pointed & text.str.ends_with("0")).any() and (~pointed & (text != "0")).any())


def scores(text: pl.Series, decimal_comma: bool, pass_mark: float | None) -> pl.Series:
    """1 for a right answer, 0 for a wrong one, and other numbers as they are; null for anything else."""
    number = numbers(text, decimal_comma)
    if pass_mark is not None:
        number = (number >= pass_mark).cast(pl.Float64)
    if text.dtype != pl.String:
        return number
    words = dict.fromkeys(RIGHT, 1.0) | dict.fromkeys(WRONG, 0.0)
    return text.str.normalize("NFKC").str.to_lowercase().replace_strict(words, default=number, return_dtype=pl.Float64)


def split_on_bars(cell: str) -> list[str]:
    r"""`a|b`, where `\|` is a bar inside a name; or `['a', 'b']`, as pandas saves a list."""
    if _PRINTED_LIST.fullmatch(cell):
        return [name.strip("'\"") for name in _QUOTED.findall(cell)]
    return [name.replace(r"\|", "|") for name in re.split(r"(?<!\\)\|", cell)]


def concept_sets(text: pl.Series, split: Callable[[str], list[str]] = split_on_bars) -> pl.Series:
    """Each cell's concepts, distinct and sorted, with JOINER between them. Empty text if it has none."""

    @cache
    def concept_set(cell: str) -> str:
        names = {name.strip() for piece in cell.split(JOINER) for name in split(piece)}
        return JOINER.join(sorted(names - NO_CONCEPT))

    return on_distinct(text.fill_null(""), lambda cells: pl.Series(list(map(concept_set, cells)), dtype=pl.String))


def as_list(concept_set: pl.Expr) -> pl.Expr:
    return pl.when(concept_set != "").then(concept_set.str.split(JOINER)).otherwise(pl.lit([], pl.List(pl.String)))


def order_keys(rows: pl.DataFrame, text: pl.Series, decimal_comma: bool) -> tuple[pl.Series, pl.Series]:
    """Two keys to sort by: the number, and text for ids that are no numbers or too long for a float."""
    number = numbers(text, decimal_comma)
    by_text = ((number.abs() >= 2.0**53) | number.is_null()) & text.is_not_null()
    if not by_text.any():
        return number, text.clear(len(text)).cast(pl.String)
    text = text.cast(pl.String)
    fix = f"Mend them, or choose the order or time column with {setting('map', 'FIELD=COLUMN')}."
    dates = text.str.contains(r"^(\d{1,2}[-/. ]\w+[-/. ]\d{2}|[A-Za-z]{3,9}\.? \d{1,2},? \d{4})")
    refuse(rows, text, dates, "The order column holds dates", f"Read it as times: {setting('map', 'time=COLUMN')}.")
    if number.null_count() < len(number):
        refuse(rows, text, by_text & number.is_null(), "Among numbers, the order column holds text", fix)
    # Padded, a9 sorts before a10. Fractions of a second are left as they are.
    padded = text.str.replace_all(r"(^|[^\d.])(\d+)", "${1}" + "0" * 30 + "$2")
    return number, padded.str.replace_all(r"(^|[^\d.])0*(\d{31})", "$1$2").set(~by_text, None)


def sides(rows: pl.DataFrame, text: pl.Series) -> pl.Series:
    side = on_distinct(text, lambda names: names.str.to_lowercase().replace_strict(SIDES, default=None))
    fix = f"Use train, valid and test, or leave the column out with {setting('ignore', 'COLUMN')}."
    refuse(rows, text, side.is_null() & text.is_not_null(), "The split column holds other values", fix)
    return side
