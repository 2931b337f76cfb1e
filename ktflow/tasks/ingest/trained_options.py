"""Reads a log for a registered model: with the options that it was trained with, as far as they fit this log."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions import cells
from ktflow.interactions.frames import Reading
from ktflow.registry.version import Version
from ktflow.tasks.ingest.binding import called, columns_of
from ktflow.tasks.ingest.formats.generic import CORRECT
from ktflow.tasks.ingest.layout import key, matching
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.questions import UnrelatedTableError
from ktflow.tasks.ingest.reading.archives import folder_logs
from ktflow.tasks.ingest.reading.chunk import Chunk
from ktflow.tasks.ingest.recognition import reader_for
from ktflow.tasks.ingest.sources import check_source, question_table
from ktflow.tasks.ingest.stage import spool_log


def trained_options(version: Version, workspace: Path) -> LogOptions:
    options = LogOptions(**json.loads(version.tags.get("log_options", "{}")))
    # Without the question table, the model falls back on the concepts that each question had in training.
    table = workspace / options.questions if options.questions else None
    return replace(options, table=None, query=None, questions=str(table) if table and table.is_file() else None)


def overridden(trained: LogOptions, given: LogOptions) -> LogOptions:
    ignore = [name for name in trained.ignore if key(name) not in map(key, given.outcome)]
    outcome = [*trained.outcome, *given.outcome]
    return replace(replace(trained, **given.given()), map=trained.map | given.map, outcome=outcome, ignore=ignore)


def spool_history(
    source: Path, trained: LogOptions, given: LogOptions, reading: Reading, scratch: Path
) -> list[pl.LazyFrame]:
    """Parts of whole students, which wait in `scratch`."""
    options = overridden(_fitted(source, trained, overridden(trained, given)), given)
    try:
        history = spool_log(source, options, scratch, reading)
    except UnrelatedTableError:
        if given.questions or not trained.questions:
            raise
        return spool_history(source, replace(trained, questions=None), given, reading, scratch)
    if options.pass_mark and given.pass_mark is None and not _any_right(history):
        unmarked = []
        with suppress(UserError):  # the outcomes are not all between 0 and 1
            unmarked = spool_log(source, replace(options, pass_mark=None), scratch, reading)
        if _any_right(unmarked):
            raise UserError(
                f"The model's log had a pass mark of {options.pass_mark:g}, but {source} has no score above 1. "
                f"Add --pass-mark 1 if 1 means correct, or --pass-mark {options.pass_mark:g} if they are scores."
            )
    return history


def _fitted(source: Path, trained: LogOptions, reading: LogOptions) -> LogOptions:
    """Leaves out what `trained` says of columns that this log lacks, and a pass mark where there are no scores."""
    check_source(source)
    chunks = reader_for(reading).read(source, folder_logs(source, [], question_table(source, reading)))
    first = next(chunks, None)
    if first is None or first.header.roles:  # empty, or an interactions table, which describes itself
        return LogOptions()
    table = next(reader_for(reading).read(Path(reading.questions), []), None) if reading.questions else None
    columns = columns_of(first.header) + (columns_of(table.header) if table else [])
    mapped = {field: name for field, name in trained.map.items() if called(columns, name)}
    scored = trained.pass_mark is not None and mapped.get("correct") == trained.map.get("correct")
    return replace(
        trained,
        format=None if {"student", "correct"} <= set(first.header.names) else trained.format,
        map=mapped,
        pass_mark=trained.pass_mark if scored and _has_scores(chain([first], chunks), reading) else None,
        context=[name for name in trained.context if called(columns, name)],
        outcome=[name for name in trained.outcome if called(columns, name)],
        ignore=[name for name in trained.ignore if called(columns, name)],
    )


def _has_scores(chunks: Iterator[Chunk], options: LogOptions) -> bool:
    """False if the outcomes are in a column named like `correct`, which holds no number but 0 and 1."""
    for chunk in chunks:
        columns = columns_of(chunk.header)
        mapped = called(columns, options.map["correct"]) if "correct" in options.map else []
        if not (plain := matching(mapped or columns, *CORRECT.split("|"))):
            return True
        numbers = cells.numbers(cells.clean(chunk.cells, plain[0].slot), chunk.header.decimal_comma)
        if not numbers.drop_nulls().is_in([0.0, 1.0]).all():
            return True
    return False


def _any_right(history: list[pl.LazyFrame]) -> bool:
    return any(part.select(pl.max("correct")).collect().item() for part in history)
