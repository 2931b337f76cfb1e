"""What the guard's checks look at: the new answers, and what the log and the model said before them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from ktflow.interactions.changes import IS_NEW, marked_parts
from ktflow.interactions.dates import sampled_dates
from ktflow.interactions.table import PART_ROWS, read_roles
from ktflow.kt_models.features.rows import VISIBLE
from ktflow.kt_models.features.vocabulary import concept_key
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.system.frames import compacted, count_rows, scan_parquet

SAMPLE_ROWS = 200_000
MIN_ANSWERS = 30  # in a batch that is judged
MIN_STUDENTS = 10  # whose ids are judged
NEARLY_ALL = 0.95
MAX_DAYS = 400  # that are judged one by one


@dataclass(frozen=True)
class Change:
    old: pl.LazyFrame
    table: pl.LazyFrame
    tracer: Tracer | None
    histories: pl.DataFrame  # of students with new answers, or of a sample of them; with IS_NEW
    count: int  # of all new answers
    kept: int  # of the old answers, like the next
    gone: int

    @classmethod
    def between(cls, old: Path, new: Path, tracer: Tracer | None) -> "Change":
        rows, count, histories = count_rows(scan_parquet(new)), 0, []
        quota, bots = SAMPLE_ROWS // (rows // PART_ROWS + 1), read_roles(new).left_out
        for part in marked_parts(new, old):
            count += int(part[IS_NEW].sum())
            changed = part.filter(pl.col(IS_NEW).any().over("student"), ~pl.col("student").is_in(bots))
            histories.append(compacted(changed.filter(pl.int_range(pl.len()) - pl.col("position") < quota)))
        kept = rows - count
        gone = count_rows(scan_parquet(old)) - kept
        return cls(scan_parquet(old), scan_parquet(new), tracer, pl.concat(histories), count, kept, gone)

    @cached_property
    def dates(self) -> pl.Series | None:
        """Of the old answers."""
        return sampled_dates(self.old)

    @cached_property
    def students(self) -> pl.Series:
        """Of the old answers."""
        return self.old.filter(position=0).select("student").collect(engine="streaming").to_series()

    @cached_property
    def tags(self) -> pl.DataFrame:
        """The old `answers` to each `question` under each `concepts` key, and how many were `right`."""
        right = pl.col("correct").cast(pl.Int64).sum()
        totals = self.old.group_by("question", concept_key()).agg(answers=pl.len(), right=right)
        return totals.collect(engine="streaming")

    @cached_property
    def rate(self) -> float:
        """Of right answers among the old ones."""
        return (int(self.tags["right"].sum()) + 1) / (int(self.tags["answers"].sum()) + 2)

    @cached_property
    def question_rates(self) -> pl.DataFrame:
        """Each old `question` and its `question_rate` of right answers, drawn towards the log's."""
        return self.tags.group_by("question").agg(
            question_rate=(pl.sum("right") + 5 * self.rate) / (pl.sum("answers") + 5)
        )

    @cached_property
    def new(self) -> pl.DataFrame:
        """With `concepts` as a key, `known_student`, and the `question_rate`, which is null for an unknown question.

        `expected` is the chance of a right answer from the old answers alone: the model's, if there is one.
        """
        rows = self.histories.select(
            pl.col("student", "position", "question", "correct", "^time$", IS_NEW), concept_key()
        )
        rows = rows.join(self.question_rates, on="question", how="left", maintain_order="left")
        rows = rows.with_columns(known_student=pl.col("student").is_in(self.students.implode()))
        expected = pl.col("question_rate").fill_null(self.rate)
        if self.tracer and len(rows):
            first_new = pl.col("position").filter(IS_NEW).min().over("student")
            expected = pl.lit(self.tracer.score_table(self.histories.with_columns(first_new.alias(VISIBLE)))["p"])
        return rows.with_columns(expected=expected).filter(IS_NEW)

    @property
    def scored(self) -> pl.DataFrame:
        """The new answers as the model would have predicted them in service."""
        assert self.tracer
        return self.tracer.score_table(self.histories).filter(self.histories[IS_NEW])

    def batches(self) -> Iterator[tuple[str, pl.DataFrame]]:
        """All new answers and then each day's, so that good days cannot hide a bad one. Each comes with its name."""
        if len(self.new) >= MIN_ANSWERS:
            yield "new answers", self.new
        if self.dates is not None and "time" in self.new:
            days = (
                self.new.drop_nulls("time").with_columns(day=pl.col("time").dt.date()).sort("day", maintain_order=True)
            )
            for rows in days.partition_by("day")[-MAX_DAYS:]:
                if MIN_ANSWERS <= len(rows) < len(self.new):
                    yield f"new answers of {rows['day'][0]}", rows
