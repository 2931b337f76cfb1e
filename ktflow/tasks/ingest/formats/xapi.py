"""Statements from a learning record store. The reader tells them by their keys, and gives them these columns."""

import polars as pl

from ktflow.tasks.ingest.formats.generic import USUAL
from ktflow.tasks.ingest.layout import Layout, built_from, named

LAYOUTS = (
    Layout(
        "statements",
        signature=(),
        fields={
            **named("student", "actor"),
            **named("question", "object"),
            "concepts": USUAL["concepts"],
            **named("correct", "result"),
            **named("time", "timestamp"),
        },
        drop={
            "voided": built_from("voided", by=lambda flag: flag == "true"),
            "a statement without a result": built_from("result", by=pl.Expr.is_null),
            "a statement sent again": built_from("resent", by=lambda flag: flag == "true"),
            "skipped": built_from("verb", by=lambda verb: verb == "skipped"),
            "the result of a whole quiz or course": built_from("summary", by=lambda flag: flag == "true"),
        },
        outcomes=("response_time",),
    ),
)
