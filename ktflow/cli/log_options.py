"""The options that describe a log, shared by every command that reads one."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ktflow.errors import UserError
from ktflow.tasks.ingest.formats import format_names
from ktflow.tasks.ingest.options import FIELDS, LogOptions


def _option(flag: str, metavar: str, explanation: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=explanation, rich_help_panel="Reading the log", show_default=False)


Format = Annotated[
    str | None, _option("--format", "NAME", f"One of {', '.join(format_names())}. Default: told from the header.")
]
Map = Annotated[
    list[str] | None, _option("--map", "FIELD=COLUMN", f"The column that holds a field: {', '.join(FIELDS)}.")
]
Questions = Annotated[Path | None, _option("--questions", "FILE", "A table of questions and their concepts.")]
PassMark = Annotated[float | None, _option("--pass-mark", "SCORE", "The least score that counts as correct.")]
Context = Annotated[list[str] | None, _option("--context", "COLUMN", "A column known before the answer. Repeatable.")]
Ignore = Annotated[list[str] | None, _option("--ignore", "COLUMN", "A column to leave out. Repeatable.")]
Dates = Annotated[str | None, _option("--dates", "ORDER", "How to read 01/02/2024: day-first or month-first.")]
TimeMarks = Annotated[str | None, _option("--time-marks", "EVENT", "What the times mark: asking or answering.")]
Encoding = Annotated[str | None, _option("--encoding", "NAME", "For text that is neither Unicode nor Western.")]


def log_options(
    format: str | None = None,
    map: list[str] | None = None,
    questions: Path | None = None,
    pass_mark: float | None = None,
    context: list[str] | None = None,
    ignore: list[str] | None = None,
    dates: Any = None,
    time_marks: Any = None,
    encoding: str | None = None,
) -> LogOptions:
    """Takes the values of the options above, in that order. What was not given stays None or empty."""
    columns = {}
    for pair in map or []:
        field, _, column = (part.strip() for part in pair.partition("="))
        if not column:
            raise UserError(f"--map {pair} names no column. Write FIELD=COLUMN, as in --map student=learner.")
        columns[field] = column
    table = str(questions) if questions else None
    try:
        return LogOptions(format, columns, table, pass_mark, context or [], ignore or [], dates, time_marks, encoding)
    except ValueError as error:
        raise UserError(f"{error}.") from None
