"""A platform's own log, and ktflow's interactions table."""

from collections.abc import Sequence

import polars as pl

from ktflow.interactions.options import FIELDS
from ktflow.tasks.ingest.layout import Column, Found, Layout, Named, built_from, matching, named


class _TimeOrDateAndTime(Named):
    def __call__(self, header: Sequence[Column], /) -> Found | None:
        found = super().__call__(header)
        if found and matching(found.columns, "time"):
            return built_from("date", "time", by=_on_date)(header) or found
        return found


def _on_date(date: pl.Expr, time: pl.Expr) -> pl.Expr:
    # Spreadsheets and pandas give a date the time 00:00, and a time of day a date around 1900.
    day = date.str.replace(r"[ T]0?0:00(:00(\.0+)?)?$", "")
    clock = time.str.replace(r"^(1899-12-3[01]|1900-01-0[01])[ T]", "")
    return pl.when(clock.str.contains(r"^\d\d?:\d\d")).then(day + " " + clock).otherwise(time)


class _OutcomeOrPoints(Named):
    def __call__(self, header: Sequence[Column], /) -> Found | None:
        found = super().__call__(header)
        return found or (Named(self.field, (_POINTS,))(header) if matching(header, *POSSIBLE_POINTS) else None)


CORRECT = "correct|is_correct|was_correct|answered_correctly|correctness"
_POINTS = (
    "points|point|pts|points_earned|earned_points|earned|points_awarded|points_scored|raw_score|score_raw|mark|marks"
    "|marks_awarded|marks_obtained|grade|item_score|question_score"
)
POSSIBLE_POINTS = (
    *("out_of", "possible", "max", "maximum"),
    *(
        name
        for unit in ("score", "points", "point", "pts", "mark", "marks", "grade")
        for word in ("max", "maximum", "possible", "available", "max_possible", "total_possible")
        for name in (f"{word}_{unit}", f"{unit}_{word}")
    ),
)
# A later tier holds looser names, which count only if no column has a closer one.
USUAL = {
    **named(
        "student",
        "student|student_id|user|user_id|learner_id|pupil_id|anon_student_id",
        "learner|pupil|uid|username|student_name",
    ),
    **named(
        "question",
        "question|question_id|item|item_id|problem|problem_id|exercise|exercise_id",
        "qid|content_id|task_id|problem_name",
    ),
    **named(
        "concepts",
        "concepts|concept|concept_id|concept_ids|concept_name|skill|skills|skill_id|skill_ids|skill_name|kc|kcs|kc_id"
        "|knowledge_component|knowledge_components",
        "tags|tag|topic|topics|topic_id",
    ),
    "correct": _OutcomeOrPoints("correct", (CORRECT, "outcome|result|success", "score")),
    **named("order", "order|order_id"),
    "time": _TimeOrDateAndTime(
        "time",
        ("time|timestamp|datetime|answered_at|submitted_at|event_time", "created_at|ts|end_time", "start_time", "date"),
    ),
    **named("bundle", "bundle|bundle_id"),
    **named("split", "split"),
}
# In any format, these are refused as context.
USUAL_OUTCOMES = (
    *CORRECT.split("|"),
    *(
        "outcome",
        "result",
        "success",
        "score",
        "user_answer",
        "student_answer",
        "hint_count",
        "hints_used",
        "attempt_count",
    ),
    *("response_time", "response_time_ms", "elapsed_time", "time_taken", "time_spent"),
)
_EXACT = {field: finder for name in FIELDS for field, finder in named(name, name).items()}

TABLE = Layout(
    "interactions table",
    signature=("student", "position", "question", "correct"),
    fields={**USUAL, **named("order", "order|order_id", "position")},
    order_is_unique=True,
)
# A table that ktflow wrote as Parquet says so itself, and its other columns may have any name.
STORED_TABLE = Layout(TABLE.title, signature=(), fields={**_EXACT, **named("order", "position")})

LAYOUTS = (Layout("a row an answer", signature=(), fields=USUAL), TABLE)
