"""Turns xAPI statements into rows, and marks those that other statements show to be no answers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from ktflow.interactions.account import FILE, LINE
from ktflow.tasks.ingest.reading import chunk
from ktflow.tasks.ingest.reading.chunk import Chunk, Header

_SHOWN = ("actor", "object", "result", "timestamp", "response_time", "verb")
HEADER = Header((*_SHOWN, "raw score", "id", "object type", "parent"), format="xapi")
_MARKED = Header((*_SHOWN, "voided", "summary", "resent"), format="xapi")
_DURATION = re.compile(r"PT(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?")
_WHOLES = ["assessment", "course", "module", "lesson", "objective", "block"]  # activities that are made of questions


def statement_in(record: dict[str, Any]) -> dict[str, Any] | None:
    """Some stores wrap each statement in a record of their own."""
    statement = record.get("statement", record)
    return statement if isinstance(_at(statement, "verb"), dict) and "actor" in statement else None


def flattened(record: dict[str, Any]) -> list[str | None]:
    """A row under HEADER."""
    statement = statement_in(record) or {}
    actor, result = statement.get("actor"), statement.get("result")
    names = (_at(actor, "account", "name"), *(_at(actor, name) for name in ("mbox", "mbox_sha1sum", "openid")))
    parent = _at(statement, "context", "contextActivities", "parent")
    cells = (
        next(filter(None, names), None),
        _at(statement, "object", "id"),
        _outcome(result),
        statement.get("timestamp") or statement.get("stored"),
        _seconds(_at(result, "duration")),
        _last_word(_at(statement, "verb", "id")),
        _at(result, "score", "raw"),
        statement.get("id"),
        _last_word(_at(statement, "object", "definition", "type")),
        _at(parent[0] if isinstance(parent, list) and parent else parent, "id"),
    )
    return [None if cell is None else str(cell) for cell in cells]


def marked(chunks: Iterable[Chunk], by_raw_score: bool) -> Iterator[Chunk]:
    """Holds all rows, since a statement can be voided anywhere in the log."""
    held = list(chunks)
    rows = pl.concat([one.cells for one in held]).rename(dict(zip(chunk.slots(10), HEADER.names, strict=True)))
    verb, target, result = pl.col("verb"), pl.col("object"), pl.col("result")
    is_whole = target.is_in(pl.col("parent").filter(result.is_not_null()).implode()) | (
        pl.col("object type").is_in(_WHOLES) & (verb == "answered").any()
    )
    rows = rows.with_columns(
        voided=pl.col("id").is_in(target.filter(verb == "voided").implode()).cast(pl.String),
        summary=((verb != "answered") & is_whole).cast(pl.String),
        resent=(pl.col("id").is_not_null() & ~pl.struct("id", "actor", "object").is_first_distinct()).cast(pl.String),
        result=pl.coalesce("raw score", result) if by_raw_score else result,
    )
    # Columns that the statements leave empty are not in the log.
    names = [name for name in _MARKED.names if name not in ("timestamp", "response_time") or rows[name].count()]
    cells = rows.select(*(pl.col(name).alias(str(slot)) for slot, name in enumerate(names)), FILE, LINE)
    for part in cells.iter_slices(chunk.CHUNK_CELLS // cells.width):
        yield Chunk(replace(_MARKED, names=tuple(names)), part, part[FILE][0])


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _last_word(address: Any) -> str:
    return str(address or "").rstrip("/").rpartition("/")[2].lower()


def _outcome(result: Any) -> Any:
    if (success := _at(result, "success")) is not None:
        return success
    scaled, raw, least, most = (_at(result, "score", name) for name in ("scaled", "raw", "min", "max"))
    try:
        if scaled is not None:
            return max(float(scaled), 0)  # it runs from -1
        return (float(raw) - float(least or 0)) / (float(most) - float(least or 0))
    except ZeroDivisionError:
        return None  # nothing could be earned
    except (TypeError, ValueError):
        return scaled or raw


def _seconds(duration: Any) -> float | None:
    match = _DURATION.fullmatch(str(duration))
    return match and sum(float(part or 0) * unit for part, unit in zip(match.groups(), (3600, 60, 1), strict=True))
