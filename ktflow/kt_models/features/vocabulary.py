"""The questions and concepts that a model knows, and what follows from how often each question has each tag."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from ktflow.interactions.table import JOINER
from ktflow.kt_models.base.corpus import UNKNOWN_CONCEPT, UNKNOWN_QUESTION, Array
from ktflow.kt_models.features.question_order import ids_are_opaque, learn_order

_NUMBER = re.compile(r"([0-9]+)")


def concept_key() -> pl.Expr:
    return pl.col("concepts").list.join(JOINER).fill_null("")


def natural_order(text: str) -> str:
    """A sort key that puts `q9` before `q10`."""
    return _NUMBER.sub(lambda number: number[0].zfill(24), text) + JOINER + text


@dataclass(frozen=True)
class Vocabulary:
    questions: list[str]  # related ones together; those that an update admitted come last, as among the concepts
    usual_concepts: list[str]  # each question's commonest tags, as a key; empty if it never has any
    concepts: list[str]
    learnt_places: list[int] = field(default_factory=list)  # see `places`; empty if the ids give the order

    @cached_property
    def question_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.questions, UNKNOWN_QUESTION + 1)}

    @cached_property
    def concept_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.concepts, UNKNOWN_CONCEPT + 1)}

    @property
    def question_count(self) -> int:
        return UNKNOWN_QUESTION + 1 + len(self.questions)

    @property
    def concept_count(self) -> int:
        return UNKNOWN_CONCEPT + 1 + len(self.concepts)

    @cached_property
    def stand_ins(self) -> bool:
        """Whether the log has no questions, so that each answer's concepts stand in for one."""
        return self.questions == [key.replace(JOINER, "|") for key in self.usual_concepts]

    @cached_property
    def questions_by_concept(self) -> Array:
        """[concepts] how many questions usually have each."""
        tags = [self.concept_index[name] for key in self.usual_concepts if key for name in key.split(JOINER)]
        return np.bincount(np.array(tags, np.int64), minlength=self.concept_count)

    @cached_property
    def places(self) -> Array:
        """Each question's place in an order that puts related ones together."""
        if self.learnt_places:
            return np.array(self.learnt_places)
        return np.argsort(sorted(range(len(self.questions)), key=self._sort_keys.__getitem__))

    @cached_property
    def _sort_keys(self) -> list[str]:
        return [natural_order(question) for question in self.questions]

    @cached_property
    def _sorted_keys(self) -> list[str]:
        return sorted(self._sort_keys)

    @cached_property
    def _middles(self) -> dict[str, int]:
        """Of the questions with each set of concepts."""
        places = pl.DataFrame({"concepts": self.usual_concepts, "place": self.places})
        return dict(places.group_by("concepts").agg(pl.median("place").cast(pl.Int64)).iter_rows())

    def slots(self, question: Array, unseen: pl.DataFrame) -> Array:
        """Odd slots are the known questions in their order, and even ones the gaps around them.

        `unseen` has the rows whose `question` is unknown. It goes where its id would or, if ids say nothing, amid the
        questions with its concepts.
        """
        if self.learnt_places:
            keys = unseen.select(concept_key()).to_series()
            gaps = {key: self._middles.get(key, 0) for key in keys.unique()}
        else:
            keys = unseen["question"]
            gaps = {key: bisect_left(self._sorted_keys, natural_order(key)) for key in keys.unique()}
        slots = 2 * self.places[question - 1] + 1
        slots[question == UNKNOWN_QUESTION] = [2 * gaps[key] for key in keys]
        return slots

    def concepts_of(self, question: str) -> str:
        index = self.question_index.get(question)
        return self.usual_concepts[index - 1] if index else ""


def count_tags(table: pl.LazyFrame) -> pl.DataFrame:
    """The number of `answers` to each `question` under each `concepts` key."""
    counts = table.group_by("question", concept_key()).len("answers").collect(engine="streaming")
    return counts.sort("question", "concepts")


def fit_vocabulary(tags: pl.DataFrame, sample: pl.DataFrame, known: Vocabulary | None = None) -> Vocabulary:
    """`sample` holds histories, from which an order may be learnt. What is `known` keeps its index."""
    old = known or Vocabulary([], [], [])
    tagged = tags.filter(pl.col("concepts") != "").sort("answers", "concepts")
    usual = dict(zip(old.questions, old.usual_concepts, strict=True))
    usual.update(tagged.select("question", "concepts").iter_rows())  # the commonest comes last, and wins
    ordered = sorted({*tags["question"], *old.questions}, key=natural_order)
    question = sample["question"].cast(pl.Enum(ordered)).to_physical().to_numpy().astype(np.int64)
    sets = pl.Series([usual.get(name, "") for name in ordered]).rank("dense").to_numpy().astype(np.int64)
    if learnt := bool(known.learnt_places) if known else ids_are_opaque(sample, question, sets):
        ordered = [ordered[index] for index in learn_order(sample, question, sets)]

    questions = old.questions + [name for name in ordered if name not in old.question_index]
    concepts = {name for key in tagged["concepts"].unique() for name in key.split(JOINER)} - {*old.concepts}
    place = {name: index for index, name in enumerate(ordered)}
    places = [place[name] for name in questions] if learnt else []
    return Vocabulary(questions, [usual.get(name, "") for name in questions], old.concepts + sorted(concepts), places)


def count_answers(tags: pl.DataFrame, vocabulary: Vocabulary) -> tuple[Array, Array]:
    """Of each question and of each concept. An untagged answer counts for its question's usual concepts."""
    usual = pl.col("question").replace_strict(vocabulary.questions, vocabulary.usual_concepts)
    question = tags["question"].replace_strict(vocabulary.question_index, return_dtype=pl.Int64).to_numpy()
    pairs = _pairs(tags.with_columns(concepts=pl.col("concepts").replace("", None).fill_null(usual)), vocabulary)
    return (
        np.bincount(question, tags["answers"].to_numpy(), vocabulary.question_count).astype(np.int64),
        np.bincount(pairs["concept"].to_numpy(), pairs["answers"].to_numpy(), vocabulary.concept_count).astype(
            np.int64
        ),
    )


def tag_edges(tags: pl.DataFrame, vocabulary: Vocabulary, min_share: float) -> Array:
    """[2, E] each question and concept, if the tag is on at least that share of the question's answers."""
    pairs = _pairs(tags.with_columns(share=pl.col("answers") / pl.sum("answers").over("question")), vocabulary)
    edges = pairs.group_by("question", "concept").agg(pl.sum("share")).filter(pl.col("share") >= min_share - 1e-9)
    return np.ascontiguousarray(edges.select("question", "concept").sort(pl.all()).to_numpy().T)


def _pairs(tags: pl.DataFrame, vocabulary: Vocabulary) -> pl.DataFrame:
    """A row for each `question` and `concept` of each row, as indices."""
    pairs = tags.filter(pl.col("concepts") != "").with_columns(concept=pl.col("concepts").str.split(JOINER))
    indices = {"question": vocabulary.question_index, "concept": vocabulary.concept_index}
    return pairs.explode("concept").with_columns(
        pl.col(name).replace_strict(of).cast(pl.Int64) for name, of in indices.items()
    )
