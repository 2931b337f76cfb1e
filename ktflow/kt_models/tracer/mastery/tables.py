"""Mastery as tables: of every concept for many students, or of a few after each of one student's answers."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import polars as pl

from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.features.featurizer import Featurizer
from ktflow.kt_models.tracer.mastery.evidence import Record
from ktflow.kt_models.tracer.mastery.model import STATUSES, MasteryModel

COLUMNS = ("student", "concept", "mastery", "attempts", "low", "high", "status", "last_practised")


def mastery_table(
    model: MasteryModel,
    featurizer: Featurizer,
    history: pl.DataFrame,
    students: pl.DataFrame,
    at: datetime | None,
    also: Sequence[str] = (),
) -> pl.DataFrame:
    """COLUMNS and `ago`, for the concepts that the model knows, those `also` wanted, and those that a student met."""
    record, keys = _record(featurizer, history, also)
    last = history.select("student").with_row_index("row").group_by("student").agg(pl.max("row").cast(pl.Int64))
    students = students.with_row_index("number").join(last, on="student", how="left", maintain_order="left")
    shared = pl.DataFrame({"concept": sorted({*featurizer.vocabulary.concepts, *also})}, {"concept": pl.String})
    pairs = students.join(shared, how="cross", maintain_order="left_right")
    if record.rows.unseen_concepts:
        met = history.select("student", concept="concepts").explode("concept").drop_nulls().unique()
        unseen = students.join(met.join(shared, on="concept", how="anti"), on="student")
        pairs = pl.concat([pairs, unseen]).sort("number", "concept")
    key = pairs["concept"].replace_strict(keys, return_dtype=pl.Int64).cast(pl.Int64).to_numpy()
    evidence = record.at(pairs["row"].fill_null(-1).to_numpy(), key)
    found = model.estimate(featurizer, key, evidence, at.replace(tzinfo=UTC).timestamp() if at else evidence.now)
    return pairs.select(
        "student",
        "concept",
        **found | {"status": pl.Series(STATUSES).gather(found["status"])},
        attempts=evidence.attempts,
        last_practised=_times(evidence.practised),
        ago=pl.when(pl.Series(evidence.attempts > 0)).then(pl.Series(evidence.ago)),
    )


def mastery_after_each_answer(
    model: MasteryModel, featurizer: Featurizer, history: pl.DataFrame, concepts: Sequence[str]
) -> pl.DataFrame:
    record, keys = _record(featurizer, history, concepts)
    position = np.arange(len(history)).repeat(len(concepts))
    key = np.tile(np.array([keys[name] for name in concepts], np.int64), len(history))
    evidence = record.at(position, key)
    mastery = model.estimate(featurizer, key, evidence, evidence.now)["mastery"]
    names = pl.Series([*concepts] * len(history), dtype=pl.String)
    return pl.DataFrame({"position": position, "concept": names, "mastery": mastery})


def mastery_after_own_answers(model: MasteryModel, featurizer: Featurizer, history: pl.DataFrame) -> pl.DataFrame:
    record, keys = _record(featurizer, history, ())
    row, key = (record.row, record.key) if len(history) else (record.row[:0], record.key[:0])
    evidence = record.at(row, key)
    answers = history.select("student", "position", pl.col("^time$"), "correct")[row]
    concept = pl.Series(key).replace_strict(list(keys.values()), list(keys), default=None, return_dtype=pl.String)
    mastery = model.estimate(featurizer, key, evidence, evidence.now)["mastery"]
    return answers.with_columns(concept=concept, mastery=mastery).drop_nulls("concept")


def _record(featurizer: Featurizer, history: pl.DataFrame, also: Sequence[str]) -> tuple[Record, dict[str, int]]:
    """With each concept's key. An empty history gets a row that no query sees, so that its arrays can be indexed."""
    unread = pl.DataFrame({"student": "", "question": "", "concepts": [[""]], "correct": 0})
    vocabulary = featurizer.vocabulary
    rows = featurizer.encode(history if len(history) else unread)
    unseen = dict.fromkeys([*rows.unseen_concepts, *(name for name in also if name not in vocabulary.concept_index)])
    keys = vocabulary.concept_index | {name: key for key, name in enumerate(unseen, vocabulary.concept_count)}
    return Record(featurizer, rows), keys


def _times(seconds: Array) -> pl.Series:
    return (pl.Series(seconds, dtype=pl.Float64).fill_nan(None) * 1000).round().cast(pl.Int64).cast(pl.Datetime("ms"))
