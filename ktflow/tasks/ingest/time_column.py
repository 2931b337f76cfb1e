"""Checks by its values which column of a platform's own log holds the times, since names mislead."""

import re
from dataclasses import replace

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions import cells
from ktflow.interactions.account import FILE, LINE
from ktflow.interactions.conventions import Conventions
from ktflow.interactions.options import setting
from ktflow.interactions.times import TimeReader, may_be_durations
from ktflow.tasks.ingest.binding import columns_of, find_field, unclaimed
from ktflow.tasks.ingest.layout import Column, Layout, matching
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading.chunk import Chunk

ROWS_LOOKED_AT = 20_000
_TIMELY = re.compile(r"(?i:time|date|stamp|epoch|when|(^|_)(at|ts|on)$)|[a-z](At|On)$")  # for a column of numbers
_DATE = r"(?i)^(\w{3,9},? )?(\d{1,4}|[a-z]{3,9})[-/. ]+(\d\d?|[a-z]{3,9})[-/., ]+\d{2,4}"
_EPOCH = r"^1\d{9}(\d{3})?(\.\d+)?$"


def check_times(
    chunk: Chunk, layout: Layout, options: LogOptions, trained: Conventions | None
) -> tuple[LogOptions, list[str]]:
    """The options with what the first rows show, and those decisions in words."""
    columns, decisions = columns_of(chunk.header), list[str]()
    student = find_field("student", columns, layout, options)
    if "time" in options.map or not student:
        return options, decisions
    rows = chunk.cells.head(ROWS_LOOKED_AT)
    named = matching(unclaimed(columns, options), "time")[:1]
    if named and may_be_durations(text := cells.clean(rows, named[0].slot)):
        rows = rows.with_columns(student=student.value)
        if trained.time_is_duration if trained else _goes_up_and_down(rows, text):
            options = replace(options, outcome=[*options.outcome, named[0].name])
            decisions.append(
                f"{named[0].name!r} holds small numbers that go up and down, so it is taken as the time spent."
                f" If it says when: {setting('map', f'time={named[0].name}')}."
            )
    if find_field("time", columns, layout, options):
        return options, decisions
    has_order = find_field("order", columns, layout, options) is not None
    fields = (find_field(field, columns, layout, options) for field in ("question", "concepts", "order", "bundle"))
    used = {column for found in (student, *fields) if found for column in found.columns}
    rows = rows.with_columns(student=student.value)
    question = find_field("question", columns, layout, options)
    rows = rows.with_columns(question=question.value if question else pl.int_range(pl.len()))
    free = [column for column in unclaimed(columns, options) if column.name and column not in used]
    found = {column.name: score for column in free if (score := _as_times(rows, column, options, has_order))}
    if found:
        name = max(found, key=found.__getitem__)
        decisions.append(
            f"{name!r} holds dates, so it is taken as the time. To choose another: {setting('map', 'time=COLUMN')}."
            f" For none: {setting('ignore', 'COLUMN')}."
        )
        return replace(options, map=options.map | {"time": name}), decisions
    if decisions and not has_order and not trained:
        name = named[0].name
        raise UserError(
            f"{chunk.file}: the column {name!r} holds small numbers that go up and down within a student. It may be the"
            f" time spent on an answer, or say when it was given.\nIf it is the time spent, and the rows are in order,"
            f" add {setting('outcome', name)}. If it says when, add {setting('map', f'time={name}')}."
        )
    return options, decisions


def _goes_up_and_down(rows: pl.DataFrame, text: pl.Series) -> bool:
    step = rows.with_columns(value=cells.numbers(text, False)).select(pl.col("value").diff().over("student"))["value"]
    up, down = int((step > 0).sum()), int((step < 0).sum())
    return min(up, down) > 0.15 * (up + down)


def _as_times(rows: pl.DataFrame, column: Column, options: LogOptions, has_order: bool) -> tuple[int, float] | None:
    """How well a column would serve: the more different times the better, and then the later. None if not at all."""
    pattern = f"{_DATE}|{_EPOCH}" if _TIMELY.search(column.name) else _DATE
    if 2 * rows[column.slot].head(100).str.strip_chars().str.contains(pattern).sum() <= min(len(rows), 100):
        return None
    reader = TimeReader(options.dates)
    try:
        readings = reader.read(rows.select(FILE, LINE), cells.clean(rows, column.slot))
        time = readings[reader.settle() if has_order else "day-first"].fill_null(readings["month-first"])
    except UserError:  # not dates after all, or ambiguous ones that the order makes needless
        return None
    rows = rows.select("student", "question", time=time).drop_nulls("time")
    for owner in ("student", "question"):  # a date of birth, or the day on which a question was written
        owners = rows[owner].n_unique()
        if owners < len(rows) and rows.select(owner, "time").n_unique() == owners:
            return None
    return rows["time"].n_unique(), float(rows["time"].to_physical().to_numpy().mean())
