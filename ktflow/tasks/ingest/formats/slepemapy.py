"""Slepemapy.cz: practice in finding and naming places on a map."""

import polars as pl

from ktflow.tasks.ingest.layout import Layout, built_from, named


def _agree(asked: pl.Expr, answered: pl.Expr) -> pl.Expr:
    # A blank answer is "I don't know".
    return asked.eq_missing(answered).cast(pl.String)


def _count(options: pl.Expr) -> pl.Expr:
    """From the list of the places offered. An open question has none."""
    is_list = options.str.contains(r"[\[,|]")
    return pl.when(is_list).then(options.str.count_matches(r"\d+").cast(pl.String)).otherwise(options)


LAYOUTS = (
    Layout(
        "answers",
        signature=("user", "place_asked", "place_answered", "type"),
        fields={
            **named("student", "user"),
            "question": built_from("place_asked", "type", by=lambda place, kind: place + "-" + kind),
            **named("concepts", "place_asked"),
            "correct": built_from("place_asked", "place_answered", by=_agree),
            **named("time", "inserted"),
            **named("split", "split"),
        },
        # With a blank answer counted as wrong, a row of totals or units would pass for an answer.
        drop={"no time (inserted)": built_from("inserted", by=pl.Expr.is_null)},
        rewrite={"options": _count},
        context=("place_map", "options", "number_of_options", "language"),
        outcomes=("response_time",),
        ignored=("id", "ip_*"),
        categories=("place_map", "language"),
        whole_numbers=("user", "place_*", "type", "response_time"),
        other_files=("place.csv", "place_type.csv"),
    ),
)
