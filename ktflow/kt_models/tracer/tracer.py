"""The one predictor: scores, candidates, mastery and recommendations, for the command, Python, HTTP and MLflow."""

import json
import warnings
from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.account import ROW
from ktflow.interactions.frames import (
    as_polars,
    read_history,
    read_moment,
    read_queries,
    read_selection,
)
from ktflow.kt_models.base.batching import read_sequences
from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.base.scores import probability_of
from ktflow.kt_models.features.featurizer import Featurizer
from ktflow.kt_models.features.rows import VISIBLE
from ktflow.kt_models.tracer.concept_order import ConceptOrder
from ktflow.kt_models.tracer.mastery.model import MasteryModel
from ktflow.kt_models.tracer.mastery.tables import mastery_table
from ktflow.kt_models.tracer.mastery.tracer import MasteryTracer, whole_students
from ktflow.kt_models.tracer.needs import rank_needs
from ktflow.kt_models.tracer.pool import Pool, make_pool
from ktflow.kt_models.tracer.question_bank import QuestionBank
from ktflow.kt_models.tracer.recommend import WIDER_QUESTIONS, Recommender, ShortListWarning, shortfall
from ktflow.kt_models.tracer.saved import OFFSETS, SavedModel
from ktflow.system.files import remove, written_whole

METRICS = "metrics.json"


class Tracer(MasteryTracer):
    """A trained model. Frames may be Polars or pandas; results are Polars. It is safe to share between threads."""

    def __init__(self, saved: SavedModel, featurizer: Featurizer, mastery: MasteryModel, order: ConceptOrder) -> None:
        super().__init__(featurizer, mastery)
        self.saved, self.concept_order, self.name = saved, order, saved.name
        self.metrics: dict[str, dict[str, Any]] = {}  # from `ktflow.fit`: "valid" or "test" -> a metric -> its value

    @classmethod
    def load(cls, folder: Path | str) -> "Tracer":
        path = Path(folder)
        tracer = cls(SavedModel.load(path), Featurizer.load(path), MasteryModel.load(path), ConceptOrder.load(path))
        tracer.metrics = json.loads((path / METRICS).read_bytes()) if (path / METRICS).exists() else {}
        return tracer

    def save(self, folder: Path | str) -> None:
        """To a new or empty folder, or in place of a model that was saved so. `Tracer.load` reads it."""
        out = Path(folder).resolve()
        with written_whole(out) as draft:
            draft.mkdir()
            for part in (self.saved, self.featurizer, self.mastery_model, self.concept_order):
                part.save(draft)
            (draft / METRICS).write_text(json.dumps(self.metrics, indent=2))
            own, there = ({path.name for path in place.glob("*")} for place in (draft, out))
            if out.is_file() or (there and not {"model.json", METRICS} <= there <= {*own, OFFSETS}):
                raise UserError(f"{folder} holds other files than a saved model's. Save to a new or empty folder.")
            remove(out)

    @cached_property
    def bank(self) -> QuestionBank:
        return QuestionBank(self.featurizer, self.saved.corpus)

    @cached_property
    def usual_concepts(self) -> dict[str, str]:
        """Of each known question, as one text."""
        return dict(zip(self.questions, self.featurizer.vocabulary.usual_concepts, strict=True))

    @cached_property
    def _whole_pool(self) -> Pool:
        return make_pool(self.bank, None, None)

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

    def recommend(
        self, history: Any, count: int = 5, target: float = 0.7, among: Any = None, exclude: Any = None, at: Any = None
    ) -> pl.DataFrame:
        """`student`, `question`, `concept`, `mastery`, `p`, `reason`: what to practise next, the best first.

        Questions have a chance of success near `target`. `among` and `exclude` are lists of questions, or frames with
        `question` or `concept`, and perhaps `student`. Where too few fit, the list is short, with a warning.
        """
        if not isinstance(count, Integral) or count < 1:
            raise UserError(f"count must be a whole number of 1 or more, not {count!r}.")
        if not isinstance(target, Real) or not 0 < target < 1:
            raise UserError(f"target must be a chance between 0 and 1, such as 0.7, not {target!r}.")
        moment, history = None if at is None else read_moment(at), as_polars(history)
        limits = [
            None if given is None else read_selection(given, self.reading, name)
            for name, given in (("among", among), ("exclude", exclude))
        ]
        if "student" not in history and any(limit is not None and "student" in limit for limit in limits):
            raise UserError("`among` or `exclude` has a `student` column, so the history needs one too.")
        pool = self._whole_pool if among is None and exclude is None else make_pool(self.bank, *limits)
        recommender, lists, students = Recommender(pool, count, target, self.featurizer.vocabulary.stand_ins), [], 0
        for part, own in self._by_students(history, moment, max(len(self.concepts), WIDER_QUESTIONS)):
            mastery = mastery_table(self.mastery_model, self.featurizer, part, own, moment, pool.concepts)
            needs = rank_needs(part, mastery, self.concept_order, pool)
            chosen = recommender(part, needs, moment, partial(self._ask, part))
            lists.append(own.join(chosen, on="student", maintain_order="left_right"))
            students += len(own)
        if sum(map(len, lists)) < count * students:
            warnings.warn(shortfall(count), ShortListWarning, stacklevel=2)
        return pl.concat(lists)

    def question_vectors(self) -> pl.DataFrame | None:
        """`question`, its first `concept`, its training `answers` and its `vector`; None if the model has none."""
        vectors = self.saved.model.question_vectors()
        if vectors is None:
            return None
        return self.bank.questions.select(
            "question", pl.col("concepts").list.first().alias("concept"), "answers"
        ).with_columns(vector=pl.Series(vectors.detach().numpy()[1:]))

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
        for part in map(self.featurizer.encode, whole_students(rows)):
            readings = read_sequences(self.saved.model, self.featurizer.transform(part))
            logits = self.saved.calibration(readings.pop("logit"))
            logits = self.saved.offsets(logits, part) if self.saved.offsets else logits
            parts.append({"p": probability_of(logits), **readings})
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
