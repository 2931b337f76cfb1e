"""Brings a caller's data frame into the table's types."""

from typing import Any

import polars as pl

from ktflow.errors import UserError
from ktflow.features.columns import Column

ONLY_STUDENT = ""  # stands in where a frame has no `student`
# Epoch times above this are milliseconds: as seconds they would lie after the year 5000.
MILLISECONDS_FROM = 1e11


def as_polars(frame: Any) -> pl.DataFrame:
    return frame if isinstance(frame, pl.DataFrame) else pl.DataFrame(frame)


def read_queries(frame: pl.DataFrame, columns: list[Column], subject: str) -> pl.DataFrame:
    """`student`, `question`, `concepts`, and whichever of `time` and `columns` the frame has. Order is kept."""
    if len(frame) and "question" not in frame and "concepts" not in frame:
        raise UserError(f"The {subject} needs a `question` or a `concepts` column. It has: {', '.join(frame.columns)}.")
    concepts = _concepts(frame["concepts"]) if "concepts" in frame else _blank(frame, pl.List(pl.String))
    series = {
        "student": _text(frame["student"]) if "student" in frame else _blank(frame, pl.String).fill_null(ONLY_STUDENT),
        "question": _text(frame["question"]) if "question" in frame else concepts.list.sort().list.join("|"),
        "concepts": concepts,
    }
    for name in ("student", "question"):
        if series[name].has_nulls():
            raise UserError(f"Row {series[name].is_null().arg_max()} of the {subject} has no {name}.")
    if "time" in frame:
        series["time"] = _times(frame["time"], subject)
    for column in columns:
        if column.name in frame:
            values = frame[column.name]
            series[column.name] = _text(values) if column.levels else _numbers(values, subject)
    return pl.DataFrame(series)


def read_history(frame: pl.DataFrame, columns: list[Column]) -> tuple[pl.DataFrame, pl.Series]:
    """The interactions, each student's together and in order, and for each its row in `frame`.

    The order is that of `position`, else of `order`, else of `time` if no row lacks one, else the frame's own.
    """
    if len(frame) and "correct" not in frame:
        raise UserError(f"The history needs a `correct` column. It has: {', '.join(frame.columns)}.")
    history = read_queries(frame, columns, "history")
    correct = _numbers(frame["correct"], "history") if "correct" in frame else _blank(frame, pl.Float64)
    wrong = ~((correct == 0) | (correct == 1)).fill_null(False)
    if wrong.any():
        raise UserError(f"`correct` must be 0 or 1, but row {wrong.arg_max()} has {correct.filter(wrong)[0]}.")
    history.insert_column(history.width, correct.cast(pl.Int8).alias("correct"))
    if "bundle" in frame:
        history.insert_column(history.width, _text(frame["bundle"]))

    keys = [_numbers(frame[name], "history") for name in ("position", "order") if name in frame]
    keys += [history["time"]] if "time" in history else []
    key = next((key for key in keys if not key.has_nulls()), None)
    if history["student"].n_unique() <= 1 and (key is None or key.is_sorted()):
        return history, pl.int_range(len(history), eager=True)
    row = pl.col("index")
    by = [row.min().over("student"), *([] if key is None else [pl.lit(key)]), row]
    order = history.select("student").with_row_index().select(pl.arg_sort_by(by)).to_series()
    return history[order], order


def _blank(frame: pl.DataFrame, dtype: Any) -> pl.Series:
    return pl.Series(dtype=dtype).extend_constant(None, len(frame))


def _text(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():  # pandas turns whole numbers into floats when one is missing
        values = values.fill_nan(None)
        return values.cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def _concepts(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested() or values.dtype == pl.Null:
        return values.cast(pl.List(pl.String))
    return _text(values).str.split("|").list.eval(pl.element().str.strip_chars())


def _numbers(values: pl.Series, subject: str) -> pl.Series:
    if values.dtype == pl.String:
        values = values.str.strip_chars().replace("", None)
    numbers = values.cast(pl.Float64, strict=False) if not values.dtype.is_nested() else _blank(values.to_frame(), pl.Float64)
    _require_read(values, numbers, subject, "a number")
    return numbers.fill_nan(None)


def _times(values: pl.Series, subject: str) -> pl.Series:
    if values.dtype.is_temporal():
        return values.cast(pl.Datetime("ms"))  # a zoned time becomes UTC
    if values.dtype == pl.String:
        values = values.str.strip_chars().replace("", None)
    epoch = values.cast(pl.Float64, strict=False).fill_nan(None)
    milliseconds = (epoch * 1000).zip_with(epoch.abs() < MILLISECONDS_FROM, epoch).round()
    times = milliseconds.cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))
    if values.dtype == pl.String:
        iso = values.str.replace(" ", "T", literal=True)
        for spelling in ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M", "%Y-%m-%d"):
            if times.null_count() > values.null_count():
                read = iso.str.to_datetime(spelling, time_unit="ms", strict=False).cast(pl.Datetime("ms"))
                times = times.zip_with(times.is_not_null(), read)
        _require_read(values, times, subject, "an ISO date and time, or epoch seconds or milliseconds")
    return times


def _require_read(given: pl.Series, read: pl.Series, subject: str, expected: str) -> None:
    if read.null_count() > given.null_count():
        value = given.filter(given.is_not_null() & read.is_null())[0]
        raise UserError(f"The {subject}'s `{given.name}` holds {str(value)[:80]!r}, which is not {expected}.")
