"""The rules for single values: text, numbers, outcomes, concepts, order ids and sides of the split."""

from collections.abc import Callable

import polars as pl

from ktflow.errors import UserError
from ktflow.tasks.ingest import limits
from ktflow.tasks.ingest.layout import BETWEEN
from ktflow.tasks.ingest.options import setting
from ktflow.tasks.ingest.reading.chunk import FILE, LINE, place
from ktflow.tasks.output import FORMULA

# Ids are spared these: a student can be "NA", and a concept "null".
NO_VALUE = r"(?i)^(#?n/?a|nan|nat|null|none|\\n|\.|-)$"
NO_CONCEPT = ["", "NA", "N/A", "#N/A"]
RIGHT = ["true", "t", "yes", "y", "correct", "right"]
WRONG = ["false", "f", "no", "n", "incorrect", "wrong", "hint"]
SIDES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SIDES |= dict.fromkeys(("valid", "validation", "val", "dev"), "valid")
_DECIMAL_POINT = r"^-?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?$"
_DECIMAL_COMMA = r"^-?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?$"


def refuse(rows: pl.DataFrame, values: pl.Series, bad: pl.Series, problem: str, fix: str) -> None:
    if bad.any():
        raise UserError(f"{problem}: {example(rows, values, bad, count=3)}.\n{fix}")


def example(rows: pl.DataFrame, values: pl.Series, chosen: pl.Series, count: int = 1) -> str:
    """The first few distinct values among the chosen, and where they stand."""
    found = rows.select(FILE, LINE, value=values).filter(chosen).unique("value", keep="first", maintain_order=True)
    return "; ".join(f"{row['value'][:60]!r} ({place(row)})" for row in found.head(count).iter_rows(named=True))


def on_distinct(values: pl.Series, rule: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Applies a costly rule once to each distinct value."""
    distinct = values.unique()
    results = rule(distinct)
    return values.replace_strict(distinct, results, return_dtype=results.dtype) if len(values) else results


def clean(rows: pl.DataFrame, slot: str, missing: tuple[str, ...] = ()) -> pl.Series:
    """Stripped text in one Unicode form, null where blank."""
    text = rows[slot].str.strip_chars()
    characters = text.str.len_chars()
    too_long = f"A cell is longer than the limit of {limits.CELL_CHARACTERS:,} characters"
    refuse(rows, text, characters > limits.CELL_CHARACTERS, too_long, f"Leave its column out: {setting('ignore')}.")
    if (characters != text.str.len_bytes()).any():
        text = text.str.normalize("NFC")
    if text.str.starts_with("'").any():
        text = text.str.replace(f"^'({FORMULA})", "$1")
    blank = (characters == 0) | text.is_in(missing) if missing else characters == 0
    return text.set(blank.fill_null(False), None) if blank.any() else text


def plain_digits(text: pl.Series) -> pl.Series:
    """Whole numbers without what pandas and spreadsheets add: `.0`, and marks between the thousands."""
    text = text.str.normalize("NFKC").zip_with(text.str.contains(r"^[\d.,\s-]+$"), text)  # full-width digits
    text = text.str.replace(r"^(-?\d+)[.,]0$", "$1")
    return text.str.replace_all(r"[.,\s]", "").zip_with(text.str.contains(r"^-?[1-9]\d{0,2}([.,\s]\d{3})+$"), text)


def refuse_rounded(rows: pl.DataFrame, text: pl.Series, what: str) -> None:
    """A spreadsheet saves 123456789012 as 1.23457E+11, and many values become one."""
    if text.str.contains("E+", literal=True).any():
        rounded = text.str.contains(r"^\d[.,]\d{1,7}E\+(09|[1-9]\d)$")
        refuse(rows, text, rounded, f"A spreadsheet has rounded the {what}", "Use the original export.")


def with_values(text: pl.Series) -> pl.Series:
    """Null where a cell only says that it has no value."""
    return text.set(text.str.contains(NO_VALUE).fill_null(False), None)


def numbers(text: pl.Series, decimal_comma: bool) -> pl.Series:
    """Null where a cell is no finite number. The column's other values tell what 1,234 is, else `decimal_comma`."""
    if _has_thousands_points(text, decimal_comma):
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
    words = dict.fromkeys(RIGHT, 1.0) | dict.fromkeys(WRONG, 0.0)
    return text.str.normalize("NFKC").str.to_lowercase().replace_strict(words, default=number, return_dtype=pl.Float64)


def concept_sets(text: pl.Series, split: Callable[[pl.Expr], pl.Expr]) -> pl.Series:
    """Each cell's concepts, distinct and sorted, with BETWEEN between them. Empty text if it has none."""

    def rule(distinct: pl.Series) -> pl.Series:
        pieces = pl.col("cell").str.split(BETWEEN).list.eval(split(pl.element())).list.join(BETWEEN)
        name = pl.element().str.strip_chars()
        names = pieces.str.split(BETWEEN).list.eval(name.filter(~name.is_in(NO_CONCEPT)))
        return distinct.to_frame("cell").select(as_set(names).fill_null("")).to_series()

    return on_distinct(text.fill_null(""), rule)


def as_set(names: pl.Expr) -> pl.Expr:
    return names.list.unique().list.sort().list.join(BETWEEN)


def as_list(concept_set: pl.Expr) -> pl.Expr:
    return pl.when(concept_set != "").then(concept_set.str.split(BETWEEN)).otherwise(pl.lit([], pl.List(pl.String)))


def order_keys(rows: pl.DataFrame, text: pl.Series, decimal_comma: bool) -> tuple[pl.Series, pl.Series]:
    """Two keys to sort by: the number, and text for ids that are no numbers or too long for a float."""
    number = numbers(text, decimal_comma)
    as_text = ((number.abs() >= 2.0**53) | number.is_null()) & text.is_not_null()
    if not as_text.any():
        return number, text.clear(len(text))
    fix = f"Mend them, or choose the order or time column with {setting('map', 'FIELD=COLUMN')}."
    dates = text.str.contains(r"^(\d{1,2}[-/. ]\w+[-/. ]\d{2}|[A-Za-z]{3,9}\.? \d{1,2},? \d{4})")
    refuse(rows, text, dates, "The order column holds dates", f"Read it as times: {setting('map', 'time=COLUMN')}.")
    if number.null_count() < len(number):
        refuse(rows, text, as_text & number.is_null(), "Among numbers, the order column holds text", fix)
    # Padded, a9 sorts before a10. Fractions of a second are left as they are.
    padded = text.str.replace_all(r"(^|[^\d.])(\d+)", "${1}" + "0" * 30 + "$2")
    return number, padded.str.replace_all(r"(^|[^\d.])0*(\d{31})", "$1$2").set(~as_text, None)


def sides(rows: pl.DataFrame, text: pl.Series) -> pl.Series:
    side = text.str.to_lowercase().replace_strict(SIDES, default=None, return_dtype=pl.String)
    fix = f"Use train, valid and test, or leave the column out with {setting('ignore', 'COLUMN')}."
    refuse(rows, text, side.is_null() & text.is_not_null(), "The split column holds other values", fix)
    return side
