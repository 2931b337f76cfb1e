"""Reads the questions to predict or to choose from, by the reader and the rules that read logs."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions import cells
from ktflow.interactions.account import FILE, LINE
from ktflow.interactions.fields import with_concepts
from ktflow.interactions.frames import to_queries
from ktflow.interactions.times import TimeReader
from ktflow.tasks.ingest.binding import called, columns_of, find_field, free_name, is_id, names_of
from ktflow.tasks.ingest.extras import ExtraColumn
from ktflow.tasks.ingest.formats.generic import TABLE, USUAL
from ktflow.tasks.ingest.layout import Column, Found, Named, together
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.questions import table_of
from ktflow.tasks.ingest.reading.chunk import Header
from ktflow.tasks.ingest.recognition import reader_for
from ktflow.tasks.ingest.sources import check_source


def read_candidates(path: Path, options: LogOptions | None = None) -> pl.DataFrame:
    """In the file's order: `question`, and whichever it has of `student`, `concepts`, `time` and other columns.

    Of the history's `options`, the map, the order of dates and the encoding apply here too.
    """
    options = options or LogOptions()
    header, columns, rows, fields = _read(path, options, ("student", "question", "concepts", "time"))
    result = with_concepts(rows.select(FILE, LINE, **{name: found.value for name, found in fields.items()}))
    result = to_queries(result, TimeReader(options.dates)).drop(FILE, LINE, *({"concepts"} - set(fields)))
    used = {column for found in fields.values() for column in found.columns}
    others = [column for column in columns if column.name and column not in used]
    return result.with_columns(_as_context(rows, column, header.decimal_comma) for column in others)


def read_selection_file(path: Path, options: LogOptions) -> pl.DataFrame:
    """Whichever it has of `student`, `question` and `concepts`. Unlike a candidate, a row may lack its question."""
    _, _, rows, fields = _read(path, options, ("student", "question", "concepts"))
    rows = rows.select(**{name: found.value for name, found in fields.items()})
    rows = with_concepts(rows if "question" in rows else rows.with_columns(question=pl.lit(None, pl.String)))
    return rows.with_columns(concepts=cells.as_list(pl.col("concepts")))


def _read(
    path: Path, options: LogOptions, wanted: tuple[str, ...]
) -> tuple[Header, list[Column], pl.DataFrame, dict[str, Found]]:
    """The rows that are not blank, and where the `wanted` fields are."""
    check_source(path)
    header, raw = reader_for(options).read_whole(path)
    columns = columns_of(header)
    rows = raw.select(FILE, LINE).with_columns(cells.clean(raw, column.slot) for column in columns)
    fields = {name: found for name in wanted if (found := _find(name, columns, options))}
    if "question" not in fields and "concepts" not in fields:
        raise UserError(
            f"{path} has no column `question`. Its columns are {names_of(columns)}. Name it in the first row."
        )
    return header, columns, rows.filter(pl.any_horizontal(column.cells.is_not_null() for column in columns)), fields


def with_question_table(candidates: pl.DataFrame, options: LogOptions, known: Collection[str]) -> pl.DataFrame:
    """Fills in the concepts and the context that the table lists, as ingestion does for a history.

    `known` questions keep their concepts, which the model read under the rules of its own format.
    """
    if not options.questions:
        return candidates
    header, raw = reader_for(options).read_whole(Path(options.questions))
    table = table_of(header, raw, options.questions, TABLE, options)
    rows = table.added_to(candidates.select("question"), pl.col("question"), table.columns)
    rows = rows.with_columns(pl.lit(options.questions).alias(FILE), pl.lit(0).alias(LINE))
    context = [column for name in options.context for column in called(table.columns, name)]
    gained = [_as_context(rows, column, header.decimal_comma) for column in context]
    candidates = candidates.with_columns(series for series in gained if series.name not in candidates)
    if found := find_field("concepts", table.columns, TABLE, options):
        sets = cells.concept_sets(rows.select(found.value).to_series())
        given = pl.col("concepts") if "concepts" in candidates else pl.lit([], pl.List(pl.String))
        lacking = (given.list.len() == 0) & ~pl.col("question").is_in(list(known))
        candidates = candidates.with_columns(
            concepts=pl.when(lacking).then(cells.as_list(pl.lit(sets))).otherwise(given)
        )
    return candidates


def _as_context(rows: pl.DataFrame, column: Column, decimal_comma: bool) -> pl.Series:
    extra = ExtraColumn(column.name, "context", is_id(column.name) or None, column.slot)
    values = pl.DataFrame(extra.read(rows, rows[column.slot], decimal_comma)).select(extra.reading)
    return values.to_series().alias(free_name(column.name))


def _find(field: str, columns: list[Column], options: LogOptions) -> Found | None:
    if field in options.map and (mapped := called(columns, options.map[field])):
        return together(field, mapped)
    return Named(field, (field,))(columns) or USUAL[field](columns)
