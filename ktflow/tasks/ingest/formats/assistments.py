"""The ASSISTments releases. Any column outside a release's signature may be absent."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from ktflow.interactions.cells import split_on_bars
from ktflow.tasks.ingest.formats.generic import USUAL
from ktflow.tasks.ingest.layout import Column, Found, Layout, matching, named

_JOINED_IDS = r"^\d+(_\d+)+$"


def _skills(header: Sequence[Column], /) -> Found | None:
    names, ids = matching(header, "skill_name", "skill"), matching(header, "skill_id")
    if len(names) != 1 or len(ids) != 1:
        return USUAL["concepts"](header)
    name, skill_id = names[0].cells, ids[0].cells
    # The collapsed release joins a question's ids under just one of its names, so there the ids decide.
    collapsed = (skill_id.str.contains(_JOINED_IDS), Found(ids, skill_id))
    value = pl.when(name != "NA").then(name).otherwise(skill_id)
    return Found(names + ids, value, f"{names[0].name}, else {ids[0].name}", unless=collapsed)


def _split(cell: str) -> list[str]:
    if re.match(_JOINED_IDS, cell):
        return cell.split("_")
    return [] if cell.lower() == "noskill" else split_on_bars(cell)


_WHOLE_NUMBERS = ("*id", "ms_first_response", "overlap_time", "first_action")
_FIELDS = {**USUAL, **named("student", "user_id"), **named("question", "problem_id"), "concepts": _skills}

_2009 = Layout(
    "2009",
    signature=("user_id", "problem_id", "order_id", "correct"),
    fields={**_FIELDS, **named("order", "order_id")},
    split_concepts=_split,
    context=(
        *("original", "answer_type", "problem_type", "tutor_mode", "position"),
        *("template_id", "sequence_id", "hint_total"),
    ),
    outcomes=("attempt_count", "hint_count", "ms_first_response", "overlap_time", "first_action", "bottom_hint"),
    ignored=(
        *("problem_log_id", "problemlogid", "assistment_id", "assignment_id", "base_sequence_id", "skill_id"),
        "opportunity*",
    ),
    revealing=("answer_id", "answer_text", "actions", "end_time"),
    categories=("first_action",),
    whole_numbers=_WHOLE_NUMBERS,
    asking_times=("start_time",),
)
_2012 = replace(
    _2009,
    title="2012",
    signature=("user_id", "problem_id", "start_time", "correct"),
    fields={**_FIELDS, **named("time", "start_time")},
)
_2015 = Layout(
    "2015",
    signature=("user_id", "sequence_id", "log_id", "correct"),
    fields={**USUAL, **named("student", "user_id"), **named("concepts", "sequence_id"), **named("order", "log_id")},
    whole_numbers=_WHOLE_NUMBERS,
)
_2017 = Layout(
    "2017",
    signature=("studentId", "problemId", "startTime", "correct"),
    fields={**_FIELDS, **named("student", "studentId"), **named("time", "startTime")},
    split_concepts=_split,
    context=("problemType", "original"),
    outcomes=("timeTaken", "hintCount", "attemptCount", "hint", "bottomHint"),
    # Of its 80 or so columns, many sum up the student's whole year or come from models fitted on it.
    others=None,
    revealing=(
        "Ave*",
        "NumActions",
        "MCAS",
        "Enrolled",
        "Selective",
        "isSTEM",
        "Ln*",
        "RES_*",
        "confidence*",
        "endTime",
    ),
    whole_numbers=_WHOLE_NUMBERS,
    asking_times=("startTime",),
)
_2017_ITEST = replace(
    _2017,
    signature=("ITEST_id", *_2017.signature[1:]),
    fields={**_2017.fields, **named("student", "ITEST_id")},
)

LAYOUTS = (_2009, _2012, _2015, _2017, _2017_ITEST)
