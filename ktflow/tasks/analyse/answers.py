"""A log's answers as arrays, for the small models that describe its questions and concepts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ktflow.interactions.dates import FIRST_DATE
from ktflow.interactions.table import HAS_QUESTIONS
from ktflow.kt_models.base.corpus import Array


@dataclass(frozen=True)
class Tags:
    """An entry for each answer and concept of it, in order of concept, student and answer."""

    row: Array
    concept: Array
    pair: Array  # numbers the pairs of a student and a concept
    opportunity: Array  # the student's earlier answers on the concept


@dataclass(frozen=True)
class Answers:
    """Whole histories, without the tries that follow a wrong answer to the same question: feedback gave those away."""

    questions: pl.Series  # their names, which `question` indexes
    concepts: pl.Series
    has_questions: bool  # False if each answer's concepts stand in for its question
    student: Array
    question: Array
    correct: Array
    seconds: Array  # NaN without a date
    is_first: Array  # the student's first answer to the question. Where concepts stand in, each is to a new one
    students_by_question: Array
    tags: Tags

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Answers":
        has_questions = table.select(HAS_QUESTIONS).item()
        time = pl.col("time") if "time" in table else pl.lit(None, pl.Datetime("ms"))
        rows = table.select(
            pl.col("student").rle_id(),
            pl.col("correct").cast(pl.Float64),
            "concepts",
            name="question",
            question=pl.col("question").rank("dense") - 1,
            seconds=pl.when(time >= FIRST_DATE).then(time.dt.epoch("ms") / 1000),
        )
        attempt = pl.col("student").cast(pl.UInt64) * 2**32 + pl.col("question")
        if has_questions:
            rows = rows.filter(attempt.ne_missing(attempt.shift()) | (pl.col("correct").shift() == 1))
        tags = rows.with_row_index("row").select("row", "student", name="concepts").explode("name").drop_nulls()
        tags = tags.with_columns(concept=pl.col("name").rank("dense") - 1).sort("concept", maintain_order=True)
        pair = _indexes(tags.select(pl.struct("concept", "student").rle_id()).to_series())
        first = rows.select(attempt.is_first_distinct()).to_series().to_numpy()
        return cls(
            questions=rows["name"].unique().sort(),
            concepts=tags["name"].unique().sort(),
            has_questions=has_questions,
            student=_indexes(rows["student"]),
            question=_indexes(rows["question"]),
            correct=rows["correct"].to_numpy(),
            seconds=rows["seconds"].to_numpy(),
            is_first=first | (not has_questions),
            students_by_question=np.bincount(_indexes(rows["question"])[first]),
            tags=Tags(_indexes(tags["row"]), _indexes(tags["concept"]), pair, sum_before(np.ones_like(pair), pair)),
        )

    @cached_property
    def tag_counts(self) -> Array:
        return np.bincount(self.tags.row, minlength=len(self.correct))

    def mean_over_concepts(self, values: Array) -> Array:
        """From a value for each tag to one for each answer. An untagged answer gets 0."""
        return np.bincount(self.tags.row, values, len(self.correct)) / self.tag_counts.clip(1)


def sum_before(values: Array, group: Array) -> Array:
    """The sum of the earlier values in each entry's group. A group's entries are consecutive."""
    before = np.cumsum(values) - values
    starts = np.diff(group, prepend=-1) != 0
    return before - before[starts][np.cumsum(starts) - 1]


def _indexes(column: pl.Series) -> Array:
    return column.cast(pl.Int64).to_numpy()
