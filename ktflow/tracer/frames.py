"""Brings a caller's data frame into the table's types.

Every request to the service passes through here, so the usual case makes few calls to Polars.
"""

import sys
from collections.abc import Sequence
from typing import Any

import polars as pl

from ktflow.errors import UserError
from ktflow.features.columns import Column
from ktflow.features.vocabulary import JOINER

ONLY_STUDENT = ""  # stands in where a frame has no `student`
NO_CONCEPT = ["", "NA", "N/A", "#N/A"]
# Epoch times above this are milliseconds: as seconds they would lie after the year 5000.
MILLISECONDS_FROM = 1e11
TIME_SPELLINGS = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M", "%Y-%m-%d")
# As ingestion leaves text, so that an id finds its entry in the vocabulary.
_TIDY_TEXT = (
    pl.col(pl.String).str.strip_chars().str.normalize("NFC"),
    pl.col("concepts").list.eval(pl.element().str.strip_chars().str.normalize("NFC")),
)


def as_polars(frame: Any) -> pl.DataFrame:
    """From a Polars or pandas frame, a list of dicts, or a dict of lists."""
    if isinstance(frame, pl.DataFrame):
        return frame
    if isinstance(frame, pl.LazyFrame):
        return frame.collect()
    pandas = sys.modules.get("pandas")  # slow to import, and loaded already if this is one of its frames
    try:
        if pandas and isinstance(frame, pandas.DataFrame):
            return _from_pandas(frame)
        return pl.DataFrame(frame, strict=False, infer_schema_length=None)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise UserError(f"Cannot read this {type(frame).__name__} as a table: {error}") from error


def read_queries(frame: pl.DataFrame, columns: Sequence[Column], subject: str) -> pl.DataFrame:
    """`student`, `question`, `concepts`, and whichever of `time` and `columns` the frame has. Order is kept."""
    names = frame.columns
    if len(frame) and "question" not in names and "concepts" not in names:
        raise UserError(f"The {subject} needs a `question` or a `concepts` column. It has: {', '.join(names)}.")
    concepts = _concepts(frame["concepts"] if "concepts" in names else _repeated(None, len(frame)))
    series = {
        "student": read_text(frame["student"]) if "student" in names else _repeated(ONLY_STUDENT, len(frame)),
        "question": read_text(frame["question"]) if "question" in names else _stand_in(concepts),
        "concepts": concepts,
    }
    if "time" in names:
        series["time"] = _times(frame["time"], subject)
    for column in columns:
        if column.name in names:
            values = frame[column.name]
            series[column.name] = read_text(values) if column.levels else read_numbers(values, subject)
    queries = pl.DataFrame(series).with_columns(_TIDY_TEXT)
    for name in ("student", "question"):
        if (name in names or name == "question") and (blank := (queries[name] == "").fill_null(True)).any():
            raise UserError(f"Row {blank.arg_max()} of the {subject} has no {name}.")
    return queries


def read_text(values: pl.Series) -> pl.Series:
    if values.dtype == pl.String:
        return values
    if values.dtype.is_nested() or values.dtype == pl.Object:
        raise UserError(f"`{values.name}` must hold one id or label a row, not {values.dtype}.")
    if values.dtype.is_float():  # pandas turns whole numbers into floats when one is missing
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def read_numbers(values: pl.Series, subject: str) -> pl.Series:
    """Float64. A blank is null or NaN."""
    if values.dtype == pl.Float64:
        return values
    if values.dtype.is_nested() or values.dtype == pl.Object:
        raise UserError(f"`{values.name}` must hold one number a row, not {values.dtype}.")
    if values.dtype in (pl.String, pl.Categorical, pl.Enum):
        values = values.cast(pl.String).str.strip_chars().replace("", None)
    numbers = values.cast(pl.Float64, strict=False)
    _require_read(values, numbers, subject, "a number")
    return numbers


def _from_pandas(frame: Any) -> pl.DataFrame:
    if indexed := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(indexed)
    untyped = [name for name, dtype in frame.dtypes.items() if dtype == "object" and isinstance(name, str)]
    return pl.from_pandas(frame.assign(**{name: _of_one_type(frame[name]) for name in untyped}))


def _of_one_type(column: Any) -> Any:
    """pandas lets text stand among numbers or lists: "" for a blank, or ids of which only some look like numbers."""
    column = column.mask(column.map(lambda cell: isinstance(cell, str) and not cell).astype(bool), None)
    kinds = set(map(type, column.dropna()))
    return column.map(str, na_action="ignore") if str in kinds and kinds & {int, float} else column


def _repeated(value: str | None, rows: int) -> pl.Series:
    return pl.Series([value]).new_from_index(0, rows)


def _concepts(values: pl.Series) -> pl.Series:
    r"""From lists, or from text as a generic log has it: `a|b`, where `\|` is a bar inside a name."""
    if values.dtype.is_nested() or values.dtype == pl.Null:
        return values.cast(pl.List(pl.String))
    name = pl.element().str.strip_chars()
    pieces = read_text(values).str.replace_many([r"\|", "|"], ["|", JOINER]).str.split(JOINER)
    return pieces.list.eval(name.filter(~name.is_in(NO_CONCEPT)))


def _stand_in(concepts: pl.Series) -> pl.Series:
    """The question, in a frame that names none."""
    return concepts.list.unique().list.sort().list.join("|")


def _times(values: pl.Series, subject: str) -> pl.Series:
    if values.dtype in (pl.Datetime, pl.Date):
        return values.cast(pl.Datetime("ms"))  # a zoned time becomes UTC
    if not values.dtype.is_numeric():
        values = read_text(values).str.strip_chars().replace("", None)
    epoch = values.cast(pl.Float64, strict=False).fill_nan(None)
    milliseconds = (epoch * 1000).zip_with(epoch.abs() < MILLISECONDS_FROM, epoch).round()
    times = milliseconds.cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))
    if values.dtype == pl.String:
        iso = values.str.replace(" ", "T", literal=True)
        for spelling in TIME_SPELLINGS:
            if times.null_count() > values.null_count():
                read = iso.str.to_datetime(spelling, time_unit="ms", strict=False).cast(pl.Datetime("ms"))
                times = times.zip_with(times.is_not_null(), read)
        _require_read(values, times, subject, "an ISO date and time, or epoch seconds or milliseconds")
    return times


def _require_read(given: pl.Series, read: pl.Series, subject: str, expected: str) -> None:
    if read.null_count() > given.null_count():
        value = given.filter(given.is_not_null() & read.is_null())[0]
        raise UserError(f"The {subject}'s `{given.name}` holds {str(value)[:80]!r}, which is not {expected}.")
