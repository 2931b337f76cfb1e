"""The one predictor. Scoring, candidates, mastery and recommendations differ only in their queries."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.account import ROW
from ktflow.interactions.frames import ONLY_STUDENT, Reading, as_polars, read_history, read_queries
from ktflow.interactions.table import Role
from ktflow.kt_models.base.batching import read_sequences
from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.base.scores import probability_of
from ktflow.kt_models.features.featurizer import Featurizer
from ktflow.kt_models.features.rows import VISIBLE
from ktflow.kt_models.tracer.question_bank import QuestionBank
from ktflow.kt_models.tracer.saved import SavedModel

ROWS_AT_ONCE = 200_000
WEAKEST_CONCEPTS = 3  # that recommendations are drawn from


class Tracer:
    """A trained model. Frames may be Polars or pandas; results are Polars. It is safe to share between threads."""

    def __init__(self, saved: SavedModel, featurizer: Featurizer) -> None:
        self.saved, self.featurizer = saved, featurizer
        self.name = saved.name
        self.columns: dict[str, Role] = {column.name: column.role for column in featurizer.columns}
        extras = {column.name: bool(column.levels) for column in featurizer.columns}
        if answer_id := featurizer.conventions.answer_id:
            extras.setdefault(answer_id, True)
        self.questions, self.concepts = featurizer.vocabulary.questions, featurizer.vocabulary.concepts
        self.reading = Reading(extras, featurizer.conventions, frozenset(self.concepts))

    @classmethod
    def load(cls, folder: Path | str) -> "Tracer":
        return cls(SavedModel.load(Path(folder)), Featurizer.load(Path(folder)))

    def on_tables(self) -> "Tracer":
        """The same model, for histories that ingestion has ordered, merged and bundled already."""
        other = copy(self)
        other.reading = replace(self.reading, is_table=True)
        return other

    @cached_property
    def bank(self) -> QuestionBank:
        return QuestionBank(self.featurizer, self.saved.corpus)

    def score(self, log: Any) -> pl.DataFrame:
        """Predicts every answer from those before it: `student`, `position`, `question`, `correct`, `p`.

        Rows come back in the order given, and a row that is no answer comes back blank.
        """
        log = as_polars(log)
        history, rows = read_history(log, self.reading)
        interaction = pl.repeat(None, len(log), dtype=pl.Int64, eager=True).scatter(rows[ROW], rows["interaction"])
        return self.score_table(history).select(
            pl.col("student", "position", "question", "correct", "p").gather(interaction)
        )

    def score_table(self, table: pl.DataFrame) -> pl.DataFrame:
        """`score` for the table that the model was trained from. Adds the model's own readings, as `balance`."""
        return table.select("student", "position", "question", "correct").with_columns(**self._read(table))

    def predict(self, history: Any, candidates: Any) -> pl.DataFrame:
        """Adds `p` to each candidate: the chance of a right answer if it were that student's next question."""
        history, candidates = as_polars(history), as_polars(candidates)
        if len(history) and len(candidates) and ("student" in history) != ("student" in candidates):
            raise UserError("Give a `student` column in both the history and the candidates, or in neither.")
        context = {name: self.reading.extras[name] for name, role in self.columns.items() if role == "context"}
        p = self._ask(self._history(history), read_queries(candidates, replace(self.reading, extras=context)))
        return pl.DataFrame([*(column for column in candidates if column.name != "p"), pl.Series("p", p)])

    def mastery(self, history: Any) -> pl.DataFrame:
        """`student`, `concept`, `mastery`, `attempts`, for every concept that the model or the history knows.

        Mastery is the mean chance of a right answer, now, to the concept's questions, as often as each was asked.
        """
        return pl.concat([self._mastery(part, students) for part, students in self._by_students(history)])

    def mastery_over_time(self, history: Any, concepts: Sequence[str]) -> pl.DataFrame:
        """`position`, `concept`, `mastery`: one student's mastery after each of their answers."""
        history = self._history(history).with_columns(student=pl.lit(ONLY_STUDENT))
        moments = pl.DataFrame({"student": ONLY_STUDENT, VISIBLE: np.arange(len(history)) + 1})
        typical = self.bank.typical_questions(pl.DataFrame({"concept": concepts}, {"concept": pl.String}))
        queries = moments.join(typical, how="cross", maintain_order="left_right")
        asked = queries.with_columns(
            p=self._ask(history, queries.drop("concept", "weight")), position=pl.col(VISIBLE) - 1
        )
        return asked.group_by("position", "concept", maintain_order=True).agg(mastery=pl.col("p").dot("weight"))

    def recommend(self, history: Any, count: int = 5, target: float = 0.7) -> pl.DataFrame:
        """`student`, `question`, `concept`, `mastery`, `p`: what to practise next, the best first.

        Questions come from the weakest concepts that the student has met (from any, for a new student), and have a
        chance of success near `target`. Those already answered correctly come last.
        """
        if count < 1 or not 0 < target < 1:
            raise UserError(f"count must be at least 1 and target between 0 and 1, not {count} and {target}.")
        return pl.concat([self._recommend(*part, count, target) for part in self._by_students(history)])

    def question_vectors(self) -> pl.DataFrame | None:
        """`question`, its first `concept`, its training `answers` and its `vector`; None if the model has none."""
        vectors = self.saved.model.question_vectors()
        if vectors is None:
            return None
        return self.bank.questions.select(
            "question", pl.col("concepts").list.first().alias("concept"), "answers"
        ).with_columns(vector=pl.Series(vectors.detach().numpy()[1:]))

    def _history(self, history: Any) -> pl.DataFrame:
        return read_history(as_polars(history), self.reading)[0]

    def _by_students(self, history: Any) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """The history and its students, few enough at a time that all their concepts can be asked about."""
        given = as_polars(history)
        history, rows = read_history(given, self.reading)
        first_row = rows.filter(pl.col("interaction").is_first_distinct())[ROW]
        # Students come in the order given.
        history = history.with_columns(first_row).sort(pl.min(ROW).over("student"), "position").drop(ROW)
        if not len(history):
            yield (
                history,
                pl.DataFrame({"student": [] if "student" in given else [ONLY_STUDENT]}, {"student": pl.String}),
            )
            return
        firsts = history["student"].is_first_distinct().arg_true().to_list()
        cuts = firsts[:: max(ROWS_AT_ONCE // (len(self.bank.typical) + 1), 1)]
        for start, stop in pairwise([*cuts, len(history)]):
            yield history[start:stop], history[start:stop].select("student").unique(maintain_order=True)

    def _mastery(self, history: pl.DataFrame, students: pl.DataFrame) -> pl.DataFrame:
        met = self.bank.attempts(history)
        known = students.join(self.bank.concepts, how="cross")
        pairs = pl.concat([known, met.drop("attempts")]).unique()
        pairs = students.join(pairs.sort("concept"), on="student", maintain_order="left_right")
        queries = self.bank.typical_questions(pairs)
        asked = queries.with_columns(p=self._ask(history, queries.drop("concept", "weight")))
        mastery = asked.group_by("student", "concept", maintain_order=True).agg(mastery=pl.col("p").dot("weight"))
        return mastery.join(met, on=["student", "concept"], how="left", maintain_order="left").fill_null(0)

    def _recommend(self, history: pl.DataFrame, students: pl.DataFrame, count: int, target: float) -> pl.DataFrame:
        solved = history.group_by("student", "question").agg(solved=pl.max("correct") == 1)
        offers = (
            self._practice(history, students)
            .join(solved, on=["student", "question"], how="left", maintain_order="left")
            .with_columns(pl.col("solved").fill_null(False))
        )
        # Where the weakest concepts have too few unsolved questions, the next weakest make up the number.
        unsolved_before = (~pl.col("solved")).cum_sum().shift(fill_value=0).over("student")
        offers = offers.with_columns(before=unsolved_before)
        offers = offers.filter(pl.col("weak") | (pl.min("before").over("student", "concept") < count))
        ranked = (
            offers.with_columns(p=self._ask(history, offers.select("student", "question", "concepts")))
            .sort("solved", ~pl.col("weak"), (pl.col("p") - target).abs(), "question")
            .filter(pl.int_range(pl.len()).over("student") < count)
        )
        in_order = students.join(ranked, on="student", maintain_order="left_right")
        return in_order.select("student", "question", "concept", "mastery", "p")

    def _practice(self, history: pl.DataFrame, students: pl.DataFrame) -> pl.DataFrame:
        """Each student's possible questions, by concept: those met first, and among them the weakest."""
        mastery = self._mastery(history, students).join(self.bank.practice, on="concept", how="semi")
        met_or_new = (pl.col("attempts") > 0) | (pl.max("attempts").over("student") == 0)
        concepts = mastery.sort(pl.col("attempts") == 0, "mastery", "concept").with_columns(
            weak=met_or_new & (pl.int_range(pl.len()).over("student") < WEAKEST_CONCEPTS)
        )
        offers = concepts.join(self.bank.practice, on="concept", maintain_order="left_right")
        if self.bank.practice.is_empty():  # the model's log had no concepts
            offers = pl.concat([offers, students.join(self.bank.most_answered, how="cross")], how="diagonal")
        return offers.unique(["student", "question"], keep="first", maintain_order=True)

    def _ask(self, history: pl.DataFrame, queries: pl.DataFrame) -> Array:
        """Each query's `p`. Queries go after their student's history, and see none of each other."""
        if not len(queries):
            return np.empty(0)
        rows = pl.concat([history, queries], how="diagonal")
        order = np.arange(len(rows))
        student = rows["student"].rle_id().to_numpy()
        if several := student[-1] > 0:
            student = rows["student"].rank("dense").to_numpy()
            order = np.argsort(student, kind="stable")
            order = order[np.isin(student[order], student[len(history) :])]  # only students who are asked about
        if VISIBLE not in queries:
            answers = np.bincount(student[: len(history)], minlength=student.max() + 1)
            rows.hstack([pl.Series(VISIBLE, answers[student])], in_place=True)
        p = np.empty(len(rows))
        p[order] = self._read(rows[order] if several else rows)["p"]
        return p[len(history) :]

    def _read(self, rows: pl.DataFrame) -> dict[str, Array]:
        """`p`, and the model's own readings, for each row."""
        if not len(rows):
            return {"p": np.empty(0)}
        parts = []
        for part in map(self.featurizer.encode, _whole_students(rows)):
            readings = read_sequences(self.saved.model, self.featurizer.transform(part))
            logits = self.saved.calibration(readings.pop("logit"))
            logits = self.saved.offsets(logits, part) if self.saved.offsets else logits
            parts.append({"p": probability_of(logits), **readings})
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _whole_students(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Slices of about ROWS_AT_ONCE rows that cut no student in two."""
    if len(rows) <= ROWS_AT_ONCE:
        return [rows]
    firsts = rows["student"].is_first_distinct().arg_true().to_numpy()
    cuts = firsts[np.unique(firsts // ROWS_AT_ONCE, return_index=True)[1]].tolist()
    return [rows[start:stop] for start, stop in pairwise([*cuts, len(rows)])]
