"""The part of a trained model that reads histories and gives mastery. It needs no network, and so no torch."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from datetime import datetime, time
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from ktflow.interactions.account import ROW
from ktflow.interactions.frames import ONLY_STUDENT, Reading, as_polars, read_history, read_moment
from ktflow.interactions.table import REQUIRED_COLUMNS, Role
from ktflow.kt_models.features.featurizer import Featurizer
from ktflow.kt_models.tracer.mastery.model import MasteryModel
from ktflow.kt_models.tracer.mastery.tables import (
    COLUMNS,
    mastery_after_each_answer,
    mastery_after_own_answers,
    mastery_table,
)

ROWS_AT_ONCE = 200_000
MOST_THREADS = 4


class MasteryTracer:
    def __init__(self, featurizer: Featurizer, mastery: MasteryModel) -> None:
        self.featurizer, self.mastery_model = featurizer, mastery
        self.columns: dict[str, Role] = {column.name: column.role for column in featurizer.columns}
        extras = {column.name: bool(column.levels) for column in featurizer.columns}
        if answer_id := featurizer.conventions.answer_id:
            extras.setdefault(answer_id, True)
        self.questions, self.concepts = featurizer.vocabulary.questions, featurizer.vocabulary.concepts
        self.reading = Reading(extras, featurizer.conventions, frozenset(self.concepts))

    @classmethod
    def load(cls, folder: Path | str) -> "MasteryTracer":
        return cls(Featurizer.load(Path(folder)), MasteryModel.load(Path(folder)))

    def on_tables(self) -> Self:
        """The same model, for histories that ingestion has ordered, merged and bundled already."""
        other = copy(self)
        other.reading = replace(self.reading, is_table=True)
        return other

    def mastery(self, history: Any, at: Any = None) -> pl.DataFrame:
        """`student`, `concept`, `mastery`, `attempts`, `low`, `high`, `status`, `last_practised`, for every concept
        that the model or the history knows.

        Mastery is the chance of a right answer when the student next comes to the concept. It is as of their last
        answer, or of the time `at`.
        """
        moment = None if at is None else read_moment(at)

        def of_part(part: tuple[pl.DataFrame, pl.DataFrame]) -> pl.DataFrame:
            return mastery_table(self.mastery_model, self.featurizer, *part, moment).select(COLUMNS)

        with ThreadPoolExecutor(min(pl.thread_pool_size(), MOST_THREADS)) as threads:
            return pl.concat(threads.map(of_part, self._by_students(history, moment, len(self.concepts))))

    def mastery_over_time(self, history: Any, concepts: Sequence[str]) -> pl.DataFrame:
        """`position`, `concept`, `mastery`: one student's mastery after each of their answers."""
        concepts = [concepts] if isinstance(concepts, str) else concepts
        history = self._history(history).with_columns(student=pl.lit(ONLY_STUDENT))
        return mastery_after_each_answer(self.mastery_model, self.featurizer, history, concepts)

    def progress(self, history: Any, at: Any = None) -> pl.DataFrame:
        """`student`, `position`, `time` if given, `correct`, `concept`, `mastery`: just after each answer, the mastery
        of each of its concepts. A student's rows on one concept are together and in order.
        """
        parts = self._by_students(history, None if at is None else read_moment(at), 0)
        return pl.concat(mastery_after_own_answers(self.mastery_model, self.featurizer, part) for part, _ in parts)

    def _history(self, history: Any) -> pl.DataFrame:
        return read_history(as_polars(history), self.reading)[0]

    def _in_given_order(self, given: pl.DataFrame) -> pl.DataFrame:
        """The history, with its students in the order of their first rows."""
        history, rows = read_history(given, self.reading)
        first_row = rows.filter(pl.col("interaction").is_first_distinct())[ROW]
        return history.with_columns(first_row).sort(pl.min(ROW).over("student"), "position").drop(ROW)

    def _by_students(
        self, history: Any, at: datetime | None, width: int
    ) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """The answers up to `at` and their students, few enough at a time that each can have `width` more rows."""
        given = as_polars(history)
        is_ready = self.reading.is_table and given.schema.items() >= REQUIRED_COLUMNS.items()
        history = given if is_ready else self._in_given_order(given)
        if not len(history):
            nobody = pl.DataFrame({"student": [] if "student" in given else [ONLY_STUDENT]}, {"student": pl.String})
            yield history, nobody
            return
        for part in whole_students(history, width):
            students = part.select("student").unique(maintain_order=True)
            if at and "time" in part:
                later = (
                    pl.col("time").dt.date() > at.date() if at.time() == time() else pl.col("time") > at
                )  # a whole day
                part = part.filter(~later.fill_null(False).cum_max().over("student"))
            yield part, students


def whole_students(rows: pl.DataFrame, extra: int = 0) -> list[pl.DataFrame]:
    """Slices of about ROWS_AT_ONCE rows that cut no student in two. Each student counts as `extra` more."""
    if len(rows) <= ROWS_AT_ONCE and not extra:
        return [rows]
    firsts = rows["student"].is_first_distinct().arg_true().to_numpy()
    sizes = firsts + extra * np.arange(len(firsts))
    cuts = firsts[np.unique(sizes // ROWS_AT_ONCE, return_index=True)[1]].tolist()
    return [rows[start:stop] for start, stop in pairwise([*cuts, len(rows)])]
