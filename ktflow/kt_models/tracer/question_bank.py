"""The questions that a model knows, by concept."""

import polars as pl

from ktflow.interactions.table import JOINER
from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.features.featurizer import Featurizer

RARE_CONCEPT_SHARE = 0.25  # of the concepts, those with the fewest training answers


class QuestionBank:
    def __init__(self, featurizer: Featurizer, corpus: Corpus) -> None:
        vocabulary = featurizer.vocabulary
        answers, right = featurizer.statistics["question"][0, 1:, :2].T
        self.questions = pl.DataFrame(
            {
                "question": vocabulary.questions,
                "concepts": vocabulary.usual_concepts,
                "answers": corpus.question_answers[1:],
                "rate": (right + 1) / (answers + 2),
            },
        ).with_columns(pl.col("concepts").str.split(JOINER).list.filter(pl.element() != ""))
        answers = corpus.concept_answers[corpus.concepts - len(vocabulary.concepts) :]
        rarest_first = pl.Series(vocabulary.concepts, dtype=pl.String).gather(answers.argsort(kind="stable"))
        self.common_concepts = rarest_first[round(len(answers) * RARE_CONCEPT_SHARE) :]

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
