"""Reads the questions to predict, by the reader and the rules that read logs."""

from pathlib import Path

import polars as pl

from ktflow.errors import UserError
from ktflow.tasks.ingest import cells
from ktflow.tasks.ingest.answers import stand_in
from ktflow.tasks.ingest.binding import called, columns_of, free_name, is_id, listed
from ktflow.tasks.ingest.extras import ExtraColumn
from ktflow.tasks.ingest.formats.generic import USUAL
from ktflow.tasks.ingest.layout import Column, Found, Named, split_on_bars, together
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading.chunk import FILE, LINE, place
from ktflow.tasks.ingest.reading.reader import Reader
from ktflow.tasks.ingest.recognition import header_score
from ktflow.tasks.ingest.sources import check_source
from ktflow.tasks.ingest.times import TimeReader


def read_candidates(path: Path, options: LogOptions | None = None) -> pl.DataFrame:
    """In the file's order: `question`, and whichever it has of `student`, `concepts`, `time` and other columns.

    Of the history's `options`, the map, the order of dates and the encoding apply here too.
    """
    check_source(path)
    options = options or LogOptions()
    header, raw = Reader(header_score(options.map.values()), options.encoding).read_whole(path)
    columns = columns_of(header)
    rows = raw.select(FILE, LINE).with_columns(cells.clean(raw, column.slot) for column in columns)
    rows = rows.filter(pl.any_horizontal(column.cells.is_not_null() for column in columns))
    fields = {
        name: found for name in ("student", "question", "concepts", "time") if (found := _find(name, columns, options))
    }
    if "question" not in fields and "concepts" not in fields:
        raise UserError(
            f"{path} has no column `question`. Its columns are {listed(header.names)}. Rename the right one."
        )
    result = rows.select(**{name: found.value for name, found in fields.items()})
    if "concepts" in result:
        result = result.with_columns(concepts=cells.concept_sets(result["concepts"], split_on_bars))
        question = pl.col("question") if "question" in result else stand_in(pl.col("concepts"))
        result = result.with_columns(question=question, concepts=cells.as_list(pl.col("concepts")))
    for name in ("student", "question"):
        if name in result and result[name].has_nulls():
            row = rows.filter(result[name].is_null()).row(0, named=True)
            raise UserError(f"{place(row)} has no {name}. Fill it in, or remove the row.")
    if "time" in result:
        times = TimeReader(options.dates)
        readings = times.read(rows, cells.with_values(result["time"]))
        result = result.with_columns(time=readings[times.settle(month_first=False)].cast(pl.Datetime("ms")))
    used = {column for found in fields.values() for column in found.columns}
    for column in (column for column in columns if column.name and column not in used):
        extra = ExtraColumn(column.name, "context", is_id(column.name) or None, column.slot)
        values = pl.DataFrame(extra.read(rows, rows[column.slot], header.decimal_comma)).select(extra.reading)
        result = result.with_columns(values.to_series().alias(free_name(column.name)))
    return result


def _find(field: str, columns: list[Column], options: LogOptions) -> Found | None:
    if field in options.map and (mapped := called(columns, options.map[field])):
        return together(field, mapped)
    return Named(field, (field,))(columns) or USUAL[field](columns)
