"""Reads a log for a registered model: in the layout that it was trained on, or in the plain generic one."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import polars as pl

from ktflow.errors import UserError
from ktflow.registry.version import Version
from ktflow.tasks.ingest.binding import called, columns_of
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.pipeline import spool_log
from ktflow.tasks.ingest.plain_outcomes import has_plain_outcomes
from ktflow.tasks.ingest.questions import UnrelatedTableError
from ktflow.tasks.ingest.reading.chunk import Header
from ktflow.tasks.ingest.reading.reader import Reader
from ktflow.tasks.ingest.recognition import header_score
from ktflow.tasks.ingest.sources import check_source, question_table


def trained_layout(version: Version, workspace: Path) -> LogOptions:
    options = LogOptions(**json.loads(version.tags.get("log_options", "{}")))
    # Without the question table, the model falls back on the concepts that each question had in training.
    table = workspace / options.questions if options.questions else None
    return replace(options, questions=str(table) if table and table.is_file() else None)


def overridden(trained: LogOptions, given: LogOptions) -> LogOptions:
    said = {name: value for name, value in asdict(given).items() if value not in (None, [], {})}
    said["map"] = trained.map | given.map
    return replace(trained, **said)


def read_history(source: Path, trained: LogOptions, given: LogOptions, scratch: Path) -> list[pl.LazyFrame]:
    """Parts of whole students, which wait in `scratch`.

    `trained` applies as far as it fits the log, and what the user has `given` overrides it.
    """
    if trained.pass_mark is not None and has_plain_outcomes(source, overridden(trained, given)):
        trained = replace(trained, pass_mark=None)
    try:
        return _read(source, trained, given, scratch)
    except UnrelatedTableError:
        if given.questions:
            raise
        return _read(source, replace(trained, questions=None), given, scratch)


def _read(source: Path, trained: LogOptions, given: LogOptions, scratch: Path) -> list[pl.LazyFrame]:
    options = overridden(_fitted(source, trained, overridden(trained, given)), given)
    history = spool_log(source, options, scratch)
    inherited_mark = options.pass_mark if given.pass_mark is None else None
    if inherited_mark and not _any_right(history) and _holds_ones(source, options, scratch):
        raise UserError(
            f"The model's log had a pass mark of {inherited_mark:g}, but {source} has no score above 1. "
            f"Add --pass-mark 1 if 1 means correct, or --pass-mark {inherited_mark:g} if they are scores."
        )
    return history


def _fitted(source: Path, trained: LogOptions, reading: LogOptions) -> LogOptions:
    """Leaves out what `trained` says of columns that this log lacks."""
    header = _header(source, reading, leave_out=question_table(source, reading))
    if header is None or header.roles:  # empty, or an interactions table, which describes itself
        return LogOptions()
    table = _header(Path(reading.questions), reading) if reading.questions else None
    columns = columns_of(header) + (columns_of(table) if table else [])
    mapped = {field: name for field, name in trained.map.items() if called(columns, name)}
    return replace(
        trained,
        format=None if {"student", "correct"} <= set(header.names) else trained.format,
        map=mapped,
        pass_mark=trained.pass_mark if mapped.get("correct") == trained.map.get("correct") else None,
        context=[name for name in trained.context if called(columns, name)],
        ignore=[name for name in trained.ignore if called(columns, name)],
    )


def _header(source: Path, options: LogOptions, leave_out: Path | None = None) -> Header | None:
    check_source(source)
    chunks = Reader(header_score(options.map.values()), options.encoding).read(source, leave_out=leave_out)
    return next((chunk.header for chunk in chunks), None)


def _any_right(history: list[pl.LazyFrame]) -> bool:
    return any(part.select(pl.max("correct")).collect().item() for part in history)


def _holds_ones(source: Path, options: LogOptions, scratch: Path) -> bool:
    """Whether the outcomes also read as 0 and 1, with some right."""
    try:
        return _any_right(spool_log(source, replace(options, pass_mark=None), scratch))
    except UserError:
        return False
