"""Puts a request's rows into frames, and its answers into the store and out again."""

from collections.abc import Mapping, Sequence
from datetime import MAXYEAR, MINYEAR
from typing import Any

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.cells import as_list, split_on_bars
from ktflow.interactions.frames import ANSWER_FIELDS, read_answers
from ktflow.interactions.json_columns import cell_text, json_column
from ktflow.interactions.store import AnswerStore
from ktflow.interactions.students import clean_id
from ktflow.interactions.table import JOINER
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.service import schemas

KINDS = {"question": pl.String, "concepts": pl.String, "correct": pl.Int8, "time": pl.Datetime, "bundle": pl.String}


def as_frame(rows: Sequence[Mapping[str, Any]], tracer: Tracer) -> pl.DataFrame:
    """Only the columns that the model can use, so a request's other keys cost nothing."""
    frame = _columns(rows, {*ANSWER_FIELDS, "concept", *tracer.reading.extras} - {"student"})
    cells = {str(cell) for name in ("concepts", "concept") for cell in frame.get_column(name, default=[]) if cell}
    if len({concept for cell in cells for concept in split_on_bars(cell)}) > schemas.MAX_CONCEPTS_MET:
        raise UserError(f"A request may name at most {schemas.MAX_CONCEPTS_MET:,} different concepts.")
    return frame


def as_selection(items: Sequence[Any] | None, tracer: Tracer) -> pl.DataFrame | None:
    if items is None:
        return None
    rows = [item if isinstance(item, dict) else {"question": item} for item in items]
    return as_frame([{"concepts": [row["concept"]]} if "concept" in row else row for row in rows], tracer)


def stored_history(store: AnswerStore, student: Any, tracer: Tracer) -> pl.DataFrame:
    name = clean_id(json_column("student", [student])[0], "student" in tracer.reading.conventions.whole_ids)
    extras = {name: pl.String if is_text else pl.Float64 for name, is_text in tracer.reading.extras.items()}
    return store.history(name, KINDS | extras)


def store_answers(store: AnswerStore, posted: Sequence[Mapping[str, Any]], tracer: Tracer) -> int:
    """All or none. They are read by a log's rules first, so that a stored answer can never spoil a later request."""
    if not posted:
        return 0
    given = _columns(posted, {*store.columns, "concept"} - {"split"})
    answers = read_answers(given, tracer.reading)
    # Stored with its question's usual concepts, an untagged answer does not look broken to a later run.
    usual, pairs = tracer.usual_concepts, answers.select("question", "concepts").rows()
    concepts = pl.Series([own or usual.get(question, "") for question, own in pairs], dtype=pl.String)
    answers = answers.with_columns(given.select(pl.exclude(*answers.columns, *KINDS))).with_columns(
        concepts=as_list(pl.lit(concepts))
    )
    times = answers.get_column("time", default=pl.repeat(None, len(answers), eager=True))
    if times.dtype == pl.Datetime and not times.dt.year().is_between(MINYEAR, MAXYEAR).all():
        raise UserError("An answer's time is beyond the calendar.")
    keys = [_key(row.get("id"), time, question) for row, time, (question, _) in zip(posted, times, pairs, strict=True)]
    return store.add(answers, keys)


def _key(given: Any, time: Any, question: str) -> str:
    if given is None and time is None:
        raise UserError("Each answer needs an `id` or a `time`, by which a retry is known.")
    return f"{time}{JOINER}{question}" if given is None else str(json_column("bundle", [cell_text("id", given)])[0])


def _columns(rows: Sequence[Mapping[str, Any]], names: set[str]) -> pl.DataFrame:
    return pl.DataFrame([json_column(name, [row.get(name) for row in rows]) for name in set().union(*rows) & names])
