"""The questions that a model knows, by concept."""

import polars as pl

from ktflow.interactions.table import JOINER
from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.features.featurizer import Featurizer

TYPICAL_QUESTIONS = 16  # evenly spaced draws from a concept's training answers; its mastery is the mean over them
PRACTICE_QUESTIONS = 100  # a concept's most answered; recommendations come from these
RARE_CONCEPT_SHARE = 0.25  # of the concepts, those with the fewest training answers
ANY_QUESTION = "\x00any"  # unseen by every model: stands in for a concept that has no known question


class QuestionBank:
    def __init__(self, featurizer: Featurizer, corpus: Corpus) -> None:
        vocabulary = featurizer.vocabulary
        self.questions = pl.DataFrame(
            {
                "question": vocabulary.questions,
                "concepts": vocabulary.usual_concepts,
                "answers": corpus.question_answers[1:],
            },
        ).with_columns(pl.col("concepts").str.split(JOINER).list.filter(pl.element() != ""))
        self.concepts = pl.DataFrame({"concept": vocabulary.concepts}, schema={"concept": pl.String})
        answers = corpus.concept_answers[corpus.concepts - len(self.concepts) :]
        rarest_first = self.concepts["concept"].gather(answers.argsort(kind="stable"))
        self.common_concepts = rarest_first[round(len(answers) * RARE_CONCEPT_SHARE) :]
        ranked = self.questions.sort("answers", descending=True, maintain_order=True)
        self.most_answered = ranked.head(PRACTICE_QUESTIONS)
        by_concept = ranked.with_columns(concept="concepts").explode("concept").drop_nulls("concept")
        asked = pl.col("answers").cast(pl.Float64)
        draws_so_far = (asked.cum_sum() / asked.sum() * TYPICAL_QUESTIONS).round()
        draws = draws_so_far - draws_so_far.shift(fill_value=0)
        weighted = by_concept.with_columns(weight=draws.over("concept") / TYPICAL_QUESTIONS)
        self.typical = weighted.filter(pl.col("weight") > 0).drop("answers")
        self.practice = by_concept.filter(pl.int_range(pl.len()).over("concept") < PRACTICE_QUESTIONS).drop("answers")

    def typical_questions(self, wanted: pl.DataFrame) -> pl.DataFrame:
        """Repeats each row of `wanted` for each typical `question` of the row's `concept`.

        Each comes with its `concepts` and its `weight`. A row's weights sum to 1.
        """
        return wanted.join(self.typical, on="concept", how="left", maintain_order="left_right").with_columns(
            pl.col("question").fill_null(ANY_QUESTION),
            pl.col("weight").fill_null(1),
            pl.col("concepts").fill_null(pl.concat_list("concept")),
        )

    def with_concepts(self, history: pl.DataFrame) -> pl.DataFrame:
        """Gives each untagged row its question's usual concepts, as the featurizer does."""
        usual = self.questions.select("question", usual="concepts")
        given = pl.col("concepts").list.filter(pl.element() != "")
        return (
            history.join(usual, on="question", how="left", maintain_order="left")
            .with_columns(concepts=pl.when(given.list.len() > 0).then(given).otherwise("usual"))
            .drop("usual")
        )

    def exposure(self, history: pl.DataFrame) -> pl.DataFrame:
        """How much of each row the model met in training: `question_answers`, and whether it has a `rare_concept`."""
        answers = pl.col("question").replace_strict(self.questions["question"], self.questions["answers"], default=0)
        is_rare = ~pl.element().is_in(self.common_concepts.implode())
        return self.with_concepts(history.select("question", "concepts")).select(
            question_answers=answers.cast(pl.UInt32),
            rare_concept=pl.col("concepts").list.eval(is_rare).list.any().fill_null(False),
        )

    def attempts(self, history: pl.DataFrame) -> pl.DataFrame:
        """`student`, `concept`, `attempts`, for the concepts that each student has met."""
        tagged = self.with_concepts(history.select("student", "question", "concepts"))
        pairs = tagged.select("student", concept=pl.col("concepts").list.unique()).explode("concept").drop_nulls()
        return pairs.group_by("student", "concept").agg(attempts=pl.len().cast(pl.Int64))
