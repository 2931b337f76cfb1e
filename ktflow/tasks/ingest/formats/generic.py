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
    return pl.when(time.str.contains(r"^\d\d?:\d\d")).then(date + " " + time).otherwise(time)


CORRECT = "correct|is_correct|was_correct|answered_correctly|correctness"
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
    **named("correct", CORRECT, "outcome|result|success", "score"),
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
