"""A frame of interactions as arrays of numbers, before any statistic is applied."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from ktflow.interactions.table import JOINER
from ktflow.kt_models.base.corpus import NO_CONCEPT, UNKNOWN_CONCEPT, UNKNOWN_QUESTION, Array, Feature
from ktflow.kt_models.features.columns import Column, factorise
from ktflow.kt_models.features.vocabulary import Vocabulary, concept_key

# A frame's own say in where each row's history ends. Without it, that is before the row or its bundle.
VISIBLE = "\x00visible"

Named = list[tuple[Feature, Array]]  # each feature with its value in each row


@dataclass(frozen=True)
class Rows:
    student: Array  # 0, 1, 2 ...
    position: Array
    visible: Array
    question: Array  # the vocabulary's index
    question_key: Array  # tells unseen questions apart too
    slot: Array  # see Vocabulary.slots
    concept_set: Array  # a row of the two tables below
    concept_sets: Array  # [U, K] the vocabulary's indices
    concept_keys: Array  # [U, K] tell unseen concepts apart too
    unseen_concepts: list[str]  # in the order of their keys, which follow the vocabulary's indices
    correct: Array
    seconds: Array  # NaN where the time is missing
    values: dict[str, Array]  # see Column.encode

    def __len__(self) -> int:
        return len(self.student)

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The row, and the column of the concept tables, of each pair of a row and one of its concepts."""
        row, column = np.nonzero((self.concept_sets != NO_CONCEPT)[self.concept_set])
        return row, column

    @cached_property
    def pair_concept(self) -> Array:
        row, column = self.pairs
        return self.concept_sets[self.concept_set[row], column]

    def mean_over_concepts(self, pair_values: Array) -> Array:
        """[..., pairs] -> [..., rows]"""
        row, column = self.pairs
        if len(row) == len(self):
            return pair_values
        starts = np.flatnonzero(column == 0)
        return np.add.reduceat(pair_values, starts, axis=-1) / np.diff(starts, append=len(row)).astype(np.float32)

    def take(self, chosen: Array) -> "Rows":
        """The rows of a mask or of indices. Unless those are whole students', the caller must renumber them."""
        names = ("student", "position", "visible", "question", "question_key", "slot", "concept_set", "correct")
        arrays = {name: getattr(self, name)[chosen] for name in (*names, "seconds")}
        return replace(self, **arrays, values={name: values[chosen] for name, values in self.values.items()})


def in_group(group: str, values: dict[str, Array], needs: str | None = None, of_query: bool = False) -> Named:
    return [(Feature(name, group, needs, of_query), array) for name, array in values.items()]


def encode_rows(frame: pl.DataFrame, vocabulary: Vocabulary, columns: list[Column]) -> Rows:
    """`frame` has the table's columns, each student's rows together and in order. Optional ones may be absent."""
    student = frame["student"].rle_id().to_numpy().astype(np.int64)
    index = np.arange(len(frame))
    first_row = np.flatnonzero(np.diff(student, prepend=-1))[student]
    question_key, questions = factorise(frame["question"])
    question = np.array([vocabulary.question_index.get(name, UNKNOWN_QUESTION) for name in questions], np.int64)
    question = question[question_key]
    concept_set, concept_keys, unseen_concepts = _encode_concepts(frame, question_key, questions, vocabulary)
    missing = np.full(len(frame), np.nan, np.float32)
    return Rows(
        student=student,
        position=index - first_row,
        visible=_visible(frame, index - first_row),
        question=question,
        question_key=question_key,
        slot=vocabulary.slots(question, frame.select("question", "concepts").filter(question == UNKNOWN_QUESTION)),
        concept_set=concept_set,
        concept_sets=np.where(concept_keys < vocabulary.concept_count, concept_keys, UNKNOWN_CONCEPT),
        concept_keys=concept_keys,
        unseen_concepts=unseen_concepts,
        correct=frame["correct"].fill_null(0).to_numpy().astype(np.float32),
        seconds=frame["time"].to_physical().to_numpy() / 1000 if "time" in frame else missing,
        values={item.name: item.encode(frame[item.name]) if item.name in frame else missing for item in columns},
    )


def _visible(frame: pl.DataFrame, position: Array) -> Array:
    visible = position
    if "bundle" in frame:
        continues = (frame["bundle"] == frame["bundle"].shift()).fill_null(False).to_numpy() & (position > 0)
        visible = position[np.maximum.accumulate(np.where(continues, 0, np.arange(len(frame))))]
    if VISIBLE in frame:
        visible = np.minimum(visible, frame[VISIBLE].fill_null(len(frame)).to_numpy())
    return visible


def _encode_concepts(
    frame: pl.DataFrame, question_key: Array, questions: list[str], vocabulary: Vocabulary
) -> tuple[Array, Array, list[str]]:
    """An untagged row takes its question's usual concepts."""
    given, given_keys = factorise(frame.select(concept_key()).to_series())
    sets = {key: index for index, key in enumerate(given_keys)}
    if "" in sets:
        usual = np.array([sets.setdefault(vocabulary.concepts_of(name), len(sets)) for name in questions])
        given = np.where(given == sets[""], usual[question_key], given)

    unseen: dict[str, int] = {}
    members = [sorted(set(key.split(JOINER)) - {""}) for key in sets]
    table = np.full((len(sets), max([1, *map(len, members)])), NO_CONCEPT, np.int64)
    for row, names in zip(table, members, strict=True):
        row[: max(len(names), 1)] = [
            vocabulary.concept_index.get(name) or unseen.setdefault(name, vocabulary.concept_count + len(unseen))
            for name in names
        ] or UNKNOWN_CONCEPT
    first: dict[tuple[str, ...], int] = {}  # the same concepts in another order are the same set
    same = np.array([first.setdefault(tuple(names), index) for index, names in enumerate(members)], np.int64)
    return same[given], table, list(unseen)
