"""Puts the teacher's page together. The template escapes every value, and its policy forbids any request."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

import polars as pl

from ktflow.cli.scoring import Scoring
from ktflow.cli.teacher.students import LATEST_ANSWERS, STUCK_ANSWERS, classes, concept_cells, suggestions
from ktflow.errors import UserError
from ktflow.interactions.options import setting
from ktflow.interactions.table import OPTIONAL_COLUMNS, REQUIRED_COLUMNS
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.system.files import replace_bytes
from ktflow.system.frames import count_rows
from ktflow.tasks.ingest.binding import free_name
from ktflow.tasks.ingest.formats.generic import USUAL
from ktflow.tasks.ingest.layout import Column, key
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.report.drawing import render_page

MOST_STUDENTS, MOST_CELLS = 20_000, 2_000_000  # a cell is a student and a concept that they tried
CELL = ("concept", "status", "mastery", "attempts", "right", "since", "until", "points")  # as teacher.js reads it


def write_page(scoring: Scoring[Tracer], group: str | None, at: datetime | None) -> None:
    column = group and _find_column(scoring.history.collect_schema().names(), group)
    _require_one_page(scoring.history)
    cells, students = [], []
    for part in (part.collect() for part in scoring.parts):
        cells.append(concept_cells(scoring.tracer, part, at))
        ahead = suggestions(scoring.tracer, part, at)
        students.append(classes(part, column).join(ahead, "student", "left", maintain_order="left"))
    tried, everyone = pl.concat(cells), pl.concat(students)
    if tried.is_empty():
        cause = f"the log has no answers with concepts up to {at:%Y-%m-%d}" if at else "the log's answers have none"
        raise UserError(
            f"The page shows students by concept, and {cause}. Check {'--at and ' * bool(at)}the log's columns."
        )
    concepts = tried.group_by("concept").agg(pl.median("start")).sort("start", "concept")["concept"]  # as taught
    latest_first = tried.sort("end", "concept", descending=True).with_columns(
        pl.col("concept").cast(pl.Enum(concepts)).to_physical()
    )
    own = latest_first.select("student", *CELL).rows_by_key("student")
    data = {
        "concepts": concepts.to_list(),
        "students": [row | {"cells": own.get(row["student"], [])} for row in everyone.iter_rows(named=True)],
    }
    page = render_page(
        "ktflow.cli.teacher",
        "teacher.html",
        data=data,
        group=group,
        date=at.date() if at else tried["until"].max(),
        simulated=scoring.version.simulated,
        version=scoring.version.number,
        mastered=scoring.tracer.mastery_model.mastered,
        stuck_answers=STUCK_ANSWERS,
        latest_answers=LATEST_ANSWERS,
    )
    replace_bytes(scoring.out, page)
    print(f"Wrote the page of {len(everyone):,} students and {len(concepts):,} concepts to {scoring.out}.")
    print("It names students: share it only with those who teach them.")


@contextmanager
def keeping(group: str | None, given: LogOptions) -> Iterator[LogOptions]:
    """Options under which any format keeps that column, as if it were an outcome."""
    for field, finder in USUAL.items() if group else ():
        if finder([Column(str(group), "0")]):
            raise UserError(f"--group names {group!r}, which is read as the {field}. Name a column such as the class.")
    try:
        yield replace(given, outcome=[group] if group else [])
    except UserError as error:
        raise UserError(str(error).replace(setting("outcome"), "--group")) from None


def _find_column(names: list[str], group: str) -> str:
    others = [name for name in names if name not in (*REQUIRED_COLUMNS, *OPTIONAL_COLUMNS)]
    wanted = free_name(group)
    if found := [name for name in others if name == wanted] or [name for name in others if key(name) == key(wanted)]:
        return found[0]
    raise UserError(f"--group names {group!r}, but the log has no such column to group students by.")


def _require_one_page(history: pl.LazyFrame) -> None:
    students = count_rows(history.select("student").unique())
    cells = count_rows(history.select("student", "concepts").explode("concepts").unique())
    if not students:
        raise UserError("The log has no answers, so there is nothing to show.")
    if students > MOST_STUDENTS or cells > MOST_CELLS:
        raise UserError(
            f"The log has {students:,} students, with {cells:,} concepts tried between them. A page holds "
            f"{MOST_STUDENTS:,} and {MOST_CELLS:,}. Give --history the answers of one school or class."
        )
