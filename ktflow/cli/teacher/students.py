"""What the teacher's page says of each student."""

import warnings
from datetime import datetime

import polars as pl

from ktflow.kt_models.tracer.recommend import ShortListWarning
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.registry.groups import BLANK

# A student is stuck on a concept after this many answers, if mastery and their latest answers are both below a half.
STUCK_ANSWERS, LATEST_ANSWERS = 6, 5
MOST_POINTS = 30  # of a concept's chart
SUGGESTIONS = 3
PAIR = ("student", "concept")


def concept_cells(tracer: Tracer, history: pl.DataFrame, at: datetime | None) -> pl.DataFrame:
    """A row for each student and each concept that they have tried. Chances are whole percentages.

    `points` are the mastery after some of those answers, evenly spaced, and negative after a wrong one.
    """
    mastery, correct = (100 * pl.col("mastery")).round().clip(1, 99).cast(pl.Int8), pl.col("correct")
    spaced = pl.int_range(pl.len()).over(PAIR) * (MOST_POINTS - 1) // (pl.len().over(PAIR) - 1).clip(1)
    progress = tracer.progress(history, at).with_columns(point=mastery * (2 * correct - 1), step=spaced)
    time = pl.col("time") if "time" in progress else pl.col("position").cast(pl.Datetime("ms"))
    dates = (time.filter(time.dt.year() >= 1980).dt.date().cast(pl.String)).drop_nulls()
    answers = progress.group_by(PAIR).agg(
        start=pl.first("position"),
        end=pl.last("position"),
        right=correct.cast(pl.Int32).sum(),
        lately=correct.tail(LATEST_ANSWERS).mean(),
        points=pl.col("point").filter(pl.col("step").is_first_distinct()),
        since=dates.first(),
        until=dates.last(),
    )
    stuck = (pl.col("attempts") >= STUCK_ANSWERS) & (pl.max_horizontal("mastery", "lately") < 0.5)
    return (
        tracer.mastery(history, at)
        .join(answers, PAIR)
        .with_columns(status=pl.when(stuck).then(pl.lit("stuck")).otherwise("status"), mastery=mastery)
        .drop("low", "high", "last_practised", "lately")
    )


def suggestions(tracer: Tracer, history: pl.DataFrame, at: datetime | None) -> pl.DataFrame:
    """`student`, and what to practise `next`: a list of [question, concept, reason]."""
    with warnings.catch_warnings(action="ignore", category=ShortListWarning):
        found = tracer.recommend(history, SUGGESTIONS, at=at)
    return found.group_by("student").agg(next=pl.concat_list("question", "concept", "reason").list.to_array(3))


def classes(history: pl.DataFrame, column: str | None) -> pl.DataFrame:
    """`student`, and the `groups` that their rows name."""
    group = pl.col(column) if column else pl.lit(None, pl.String)
    if column and history.schema[column].is_float():
        group = group.cast(pl.String).str.strip_suffix(".0")
    named = history.select("student", groups=group).unique(maintain_order=True)
    groups = named.group_by("student", maintain_order=True).agg(pl.col("groups").drop_nulls())
    return groups.with_columns(groups=pl.when(pl.col("groups").list.len() > 0).then("groups").otherwise([BLANK]))
