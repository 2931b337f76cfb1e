"""Puts a request's rows into frames, and its answers into the store and out again."""

from collections.abc import Mapping, Sequence
from datetime import MINYEAR, date
from typing import Any

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.cells import as_list, split_on_bars
from ktflow.interactions.frames import ANSWER_FIELDS, read_answers
from ktflow.interactions.json_columns import json_column
from ktflow.interactions.store import AnswerStore
from ktflow.interactions.students import clean_id
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.service import schemas

YEARS_AHEAD = 10  # a clock may be wrong, and its answers still count. Beyond this, it is no date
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
    if "time" in answers and not answers["time"].dt.year().is_between(MINYEAR, date.today().year + YEARS_AHEAD).all():
        raise UserError(f"An answer's time is over {YEARS_AHEAD} years ahead, or before the year 1.")
    return store.add(answers, json_column("bundle", [row.get("id") for row in posted]))  # read as any other id


def _columns(rows: Sequence[Mapping[str, Any]], names: set[str]) -> pl.DataFrame:
    return pl.DataFrame([json_column(name, [row.get(name) for row in rows]) for name in set().union(*rows) & names])
