"""pyKT's prepared files. The reader gives their lists a row an entry, and adds `order`."""

from dataclasses import replace

import polars as pl

from ktflow.tasks.ingest.formats.generic import USUAL
from ktflow.tasks.ingest.layout import Layout, built_from, named


def _side(fold: pl.Expr) -> pl.Expr:
    return pl.when(fold == "-1").then(pl.lit("test")).otherwise("fold" + fold)


_WITH_CONCEPTS = Layout(
    "prepared",
    signature=("uid", "concepts", "responses"),
    fields={
        **named("student", "uid"),
        **named("question", "questions"),
        "concepts": USUAL["concepts"],
        **named("correct", "responses"),
        **named("order", "order"),
        **named("time", "timestamps"),
        "split": built_from("fold", by=_side),
    },
    split_concepts=lambda cell: [name for name in cell.split("_") if name != "-1"],
    outcomes=("usetimes",),
    whole_numbers=("fold", "uid"),
)

LAYOUTS = (_WITH_CONCEPTS, replace(_WITH_CONCEPTS, signature=("uid", "questions", "responses")))
