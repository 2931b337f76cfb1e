"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from ktflow.errors import UserError
from ktflow.interactions.options import FIELDS
from ktflow.tasks.ingest.formats import format_names
from ktflow.tasks.ingest.options import LogOptions

Command = Callable[..., None]
Workspace = Annotated[
    Path, typer.Option("--workspace", metavar="DIR", help="The workspace's folder.", resolve_path=True)
]

# Each field of LogOptions -> its type, its placeholder and its help.
LOG_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "format": (str, "NAME", f"One of {', '.join(format_names())}. Default: told from the header."),
    "table": (str, "NAME", "The table or view that holds the log, if that is a database's URL."),
    "query": (str, "SQL", "A query that gives the log, in place of --table."),
    "map": (list[str], "FIELD=COLUMN", f"The column that holds a field: {', '.join(FIELDS)}."),
    "questions": (str, "FILE", "A table of questions and their concepts."),
    "pass_mark": (float, "SCORE", "The least score that counts as correct."),
    "context": (list[str], "COLUMN", "A column known before the answer. Repeatable."),
    "outcome": (list[str], "COLUMN", "A column to use as history, whatever its values suggest. Repeatable."),
    "ignore": (list[str], "COLUMN", "A column to leave out. Repeatable."),
    "dates": (str, "ORDER", "How to read 01/02/2024: day-first or month-first."),
    "time_marks": (str, "EVENT", "What the times mark: asking or answering."),
    "encoding": (str, "NAME", "For text that is neither Unicode nor Western."),
    "ties": (str, "ORDER", "How rows that share a time run: oldest-first, newest-first or unknown."),
    "repeats": (str, "RULE", "For the same answer again at once: merge or keep."),
    "concept_separator": (str, "MARK", "What joins the concepts in a cell."),
    "keep_students": (list[str], "ID", "A student to learn from, though they look like a bot. Repeatable."),
}


def reads_a_log(without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Gives a command the options that describe a log, which it receives as its first argument."""
    added = [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)],
        )
        for name, (kind, metavar, text) in LOG_OPTIONS.items()
        if name not in without
    ]

    def decorate(command: Command) -> Command:
        @wraps(command, assigned=("__name__", "__doc__"))
        def with_options(**arguments: Any) -> None:
            given = {option.name: arguments.pop(option.name) for option in added}
            command(_log_options({name: value for name, value in given.items() if value is not None}), **arguments)

        _, *own = signature(command).parameters.values()
        with_options.__signature__ = signature(command).replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        return with_options

    return decorate


def _log_options(given: dict[str, Any]) -> LogOptions:
    columns = {}
    for pair in given.pop("map", []):
        field, _, column = (part.strip() for part in pair.partition("="))
        if not column:
            raise UserError(f"--map {pair} names no column. Write FIELD=COLUMN, as in --map student=learner.")
        columns[field] = column
    if "questions" in given:
        given["questions"] = str(Path(given["questions"]).expanduser().absolute())
    try:
        return LogOptions(map=columns, **given)
    except ValueError as error:
        raise UserError(f"{error}.") from None
