"""The questions that may be recommended: those that the model knows, or a caller's, less those that they exclude."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from ktflow.kt_models.tracer.question_bank import QuestionBank

NO_CONCEPT = ""  # stands for the concept of an untagged question, as a null would join with nothing
MOST_QUESTIONS = 300  # of a concept: the most answered


@dataclass(frozen=True)
class Pool:
    # `concept`, `question`, `concepts`, from hard to easy. With `student`, each student has their own.
    questions: pl.DataFrame
    excluded: pl.DataFrame | None  # `student`, `question`

    @cached_property
    def concepts(self) -> list[str]:
        return self.questions["concept"].unique().to_list()

    def offers(self, wanted: pl.DataFrame) -> pl.DataFrame:
        """Repeats each row of `wanted` for each question of its `concept` that is open to its `student`."""
        keys = [name for name in ("student", "concept") if name in self.questions]
        offers = wanted.join(self.questions, on=keys, maintain_order="left_right")
        if self.excluded is None:
            return offers
        return offers.join(self.excluded, on=["student", "question"], how="anti", maintain_order="left")

    def with_questions(self, wanted: pl.DataFrame) -> pl.DataFrame:
        """The rows of `wanted` whose `concept` has any."""
        keys = [name for name in ("student", "concept") if name in self.questions]
        return wanted.join(self.questions, on=keys, how="semi", maintain_order="left")


def make_pool(bank: QuestionBank, among: pl.DataFrame | None, exclude: pl.DataFrame | None) -> Pool:
    """`among` and `exclude` are as `read_selection` gives them."""
    known = _by_concept(bank.questions)
    questions, excluded = known if among is None else _named(bank, known, among), None
    if exclude is not None:
        # Each excluded concept takes all its questions with it, a caller's new ones too.
        tagged = _by_concept(questions.select(known.columns).unique("question"))
        excluded = _named(bank, tagged, exclude).select(pl.col("^student$", "question"))
        if "student" not in excluded:
            questions, excluded = questions.join(excluded, on="question", how="anti"), None
    keys = [name for name in ("student", "concept") if name in questions]
    questions = (
        questions.sort(-pl.col("answers"), "question")
        .unique([*keys, "question"], keep="first", maintain_order=True)
        .filter(pl.int_range(pl.len()).over(keys) < MOST_QUESTIONS)
        .sort("rate", "question", maintain_order=True)
    )
    return Pool(questions.select(*keys, "question", "concepts"), excluded)


def _named(bank: QuestionBank, by_concept: pl.DataFrame, selection: pl.DataFrame) -> pl.DataFrame:
    """The selection's questions, and those of each concept that it names without a question."""
    whole = selection.filter(pl.col("question").is_null()).select(pl.col("^student$"), concept="concepts")
    single = bank.with_concepts(selection.drop_nulls("question")).join(
        bank.questions.drop("concepts"), on="question", how="left"
    )
    single = single.with_columns(pl.col("concepts").fill_null([]), pl.col("answers").fill_null(0))
    return pl.concat([whole.explode("concept").join(by_concept, on="concept"), _by_concept(single)], how="diagonal")


def _by_concept(questions: pl.DataFrame) -> pl.DataFrame:
    pairs = questions.with_columns(concept="concepts").explode("concept", empty_as_null=True)
    return pairs.with_columns(pl.col("concept").fill_null(NO_CONCEPT))
