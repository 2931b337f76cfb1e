"""EdNet KT1: a file a student, and a question table that holds the right answers."""

from collections.abc import Sequence

import polars as pl

from ktflow.interactions.account import FILE
from ktflow.tasks.ingest.formats.generic import USUAL
from ktflow.tasks.ingest.layout import Column, Found, Layout, built_from, named

# As programs save a blank.
_NOT_ANSWERED = ["NA", "N/A", "#N/A", "nan", "NaN", "None", "null", "NULL", "\\N", "-", "-1"]


def _student(header: Sequence[Column], /) -> Found:
    number = pl.col(FILE).str.extract(r"(?:^|/)[uU]((?:simulated-\d+-)?\d+)\.[^/]*$")  # see `kt simulate`
    return USUAL["student"](header) or Found([], number, "the number in the file's name, u<number>.csv")


def _agree(given: pl.Expr, right: pl.Expr) -> pl.Expr:
    agree = (given.str.to_lowercase() == right.str.to_lowercase()).cast(pl.String)
    return pl.when(~given.is_in(_NOT_ANSWERED)).then(agree)


LAYOUTS = (
    Layout(
        "KT1",
        signature=("timestamp", "solving_id", "question_id", "user_answer"),
        fields={
            "student": _student,
            **named("question", "question_id"),
            **named("concepts", "tags"),
            "correct": built_from("user_answer", "correct_answer", by=_agree),
            **named("time", "timestamp"),
            **named("bundle", "solving_id"),
            **named("split", "split"),
        },
        split_concepts=lambda cell: [] if cell == "-1" else cell.split(";"),
        drop={"question not in the question table": built_from("correct_answer", by=pl.Expr.is_null)},
        context=("part",),
        outcomes=("elapsed_time",),
        ignored=("bundle_id", "explanation_id", "deployed_at"),
        categories=("part",),
        whole_numbers=("solving_id", "elapsed_time"),
        asking_times=("timestamp",),
        needs_question_table=True,
    ),
)
