"""The student's record before each query: overall, on its concepts and on its question."""

from dataclasses import dataclass

import numpy as np

from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.features.rows import Named, Rows, in_group
from ktflow.kt_models.features.timeline import Timeline


@dataclass(frozen=True)
class Timelines:
    student: Timeline
    concept: Timeline  # over Rows.pairs
    question: Timeline

    @classmethod
    def of(cls, rows: Rows) -> "Timelines":
        def timeline(key: Array, row: Array | slice = slice(None)) -> Timeline:
            return Timeline(rows.student[row] * (int(key.max()) + 1) + key, rows.position[row], rows.visible[row])

        row, column = rows.pairs
        return cls(
            student=Timeline(rows.student, rows.position, rows.visible),
            concept=timeline(rows.concept_keys[rows.concept_set[row], column], row),
            question=timeline(rows.question_key),
        )


def record_features(rows: Rows, timelines: Timelines, expected: Array) -> Named:
    """A residual is the answer less what is expected of an average student."""
    residual = rows.correct - expected
    return (
        in_group("student_record", _overall(rows, timelines.student, residual, expected))
        + in_group("concept_record", _on_concepts(rows, timelines.concept, residual, expected))
        + in_group("question_record", _on_question(rows, timelines.question))
    )


def _overall(rows: Rows, timeline: Timeline, residual: Array, expected: Array) -> dict[str, Array]:
    right, total, information, fast, middling, slow, met = timeline.sums(
        (rows.correct, 1),
        (residual, 1),
        (expected * (1 - expected), 1),
        (residual, 0.6),
        (residual, 0.9),
        (residual, 0.98),
        (expected - 0.7, 0.9),
    )
    return {
        "answers": np.log1p(timeline.count, dtype=np.float32),
        "success_rate": (right + 2) / (timeline.count + 3),
        "ability": total / (information + 1),  # one Newton step of a Rasch model
        "last_answer": timeline.last(2 * rows.correct - 1),
        "same_concepts": timeline.last(rows.concept_set, -1) == rows.concept_set,
        "residual_fast": fast,
        "residual_middling": middling,
        "residual_slow": slow,
        "recent_ease": met,
    }


def _on_concepts(rows: Rows, timeline: Timeline, residual: Array, expected: Array) -> dict[str, Array]:
    row = rows.pairs[0]
    correct, residual, expected = rows.correct[row], residual[row], expected[row]
    right, total, information, fast, slow, lately_right, lately_wrong = timeline.sums(
        (correct, 1),
        (residual, 1),
        (expected * (1 - expected), 1),
        (residual, 0.6),
        (residual, 0.9),
        (correct, 0.8),
        (1 - correct, 0.5),
    )
    values = {
        "concept_right": np.log1p(right),
        "concept_wrong": np.log1p(timeline.count - right),
        "concept_ability": total / (information + 1),
        "concept_residual_fast": fast,
        "concept_residual_slow": slow,
        "concept_last_answer": timeline.last(2 * correct - 1),
        "concept_lately_right": lately_right,
        "concept_streak": -np.log2(lately_wrong + 2**-6) * (timeline.count > 0),  # about the right answers in a row
        "concept_first_answers": np.minimum(timeline.count, 4),
        "concept_is_new": timeline.count == 0,
        "concept_steps_since": _steps_since(timeline, rows.position[row], rows.visible[row]),
    }
    return dict(zip(values, rows.mean_over_concepts(np.stack(list(values.values()), dtype=np.float32)), strict=True))


def _on_question(rows: Rows, timeline: Timeline) -> dict[str, Array]:
    (right,) = timeline.sums((rows.correct, 1))
    return {
        "question_right": np.log1p(right),
        "question_wrong": np.log1p(timeline.count - right),
        "question_last_answer": timeline.last(2 * rows.correct - 1),
        "question_steps_since": _steps_since(timeline, rows.position, rows.visible),
    }


def _steps_since(timeline: Timeline, position: Array, visible: Array) -> Array:
    """On a log scale; 0 if never."""
    return np.log1p((visible - timeline.last(position)) * (timeline.count > 0), dtype=np.float32)
