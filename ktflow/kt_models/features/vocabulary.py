"""The questions and concepts of the training students."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from ktflow.interactions.table import JOINER
from ktflow.kt_models.base.corpus import UNKNOWN_CONCEPT, UNKNOWN_QUESTION

_NUMBER = re.compile(r"([0-9]+)")


def concept_key() -> pl.Expr:
    return pl.col("concepts").list.join(JOINER).fill_null("")


def natural_order(text: str) -> str:
    """A sort key that puts `q9` before `q10`."""
    return _NUMBER.sub(lambda number: number[0].zfill(24), text) + JOINER + text


@dataclass(frozen=True)
class Vocabulary:
    questions: list[str]  # in natural order
    usual_concepts: list[str]  # each question's commonest tags, as a key; empty if it never has any
    concepts: list[str]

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
    def _sort_keys(self) -> list[str]:
        return [natural_order(question) for question in self.questions]

    def slot(self, question: str) -> int:
        """A question's place in id order: odd slots are the known questions, even ones the gaps around them."""
        index = self.question_index.get(question)
        return 2 * index - 1 if index else 2 * bisect_left(self._sort_keys, natural_order(question))

    def concepts_of(self, question: str) -> str:
        index = self.question_index.get(question)
        return self.usual_concepts[index - 1] if index else ""


def fit_vocabulary(tag_counts: pl.DataFrame) -> Vocabulary:
    """`tag_counts` has the number of `answers` to each `question` under each `concepts` key."""
    tagged = tag_counts.filter(pl.col("concepts") != "").sort("answers", "concepts")
    usual = dict(tagged.select("question", "concepts").iter_rows())  # the commonest comes last, and wins
    questions = sorted(tag_counts["question"].unique(), key=natural_order)
    concepts = sorted({name for key in tagged["concepts"].unique() for name in key.split(JOINER)})
    return Vocabulary(questions, [usual.get(question, "") for question in questions], concepts)
