"""Features of the query's question, looked up in the statistics."""

import numpy as np

from ktflow.kt_models.base.corpus import Feature
from ktflow.kt_models.base.scores import logit
from ktflow.kt_models.base.sequences import Array
from ktflow.kt_models.features.rows import Rows
from ktflow.kt_models.features.statistics import NEARBY_SPANS, QUESTION_TRAITS, Statistics

Named = list[tuple[Feature, Array]]

# These groups come in handy units and are not standardised, so nothing in them rests on a training row's own student.
UNSCALED_GROUPS = ("difficulty", "question_traits")
RATE_LIMITS = (0.02, 0.98)


def difficulty_features(rows: Rows, statistics: Statistics, view: Array, prior: float) -> tuple[Named, Array]:
    """The features, and each row's expected success for an average student. `view` picks each row's statistics."""
    concept_rate, adjusted_concept_rate = rows.mean_over_concepts(
        statistics["concept"][view[rows.pairs[0]], rows.pair_concept].T
    )
    answers, right, adjusted_right, *traits = statistics["question"][view, rows.question].T
    *nearby, nearby_ease = statistics["nearby"][view, rows.slot].T
    rate = (right + prior * concept_rate) / (answers + prior)
    guess, weight = adjusted_concept_rate + nearby_ease, 2 * prior  # a better guess, which deserves more weight
    expected = np.clip((adjusted_right + weight * guess) / (answers + weight), *RATE_LIMITS)
    difficulty = {
        "difficulty": -logit(np.clip(rate, *RATE_LIMITS)),
        "adjusted_difficulty": -logit(expected),
        "concept_difficulty": -logit(np.clip(adjusted_concept_rate, *RATE_LIMITS)),
        "question_answers": np.log1p(answers) / 2 - 1.5,
    }
    question_traits = {
        **dict(zip(QUESTION_TRAITS, traits, strict=True)),
        **{f"nearby_{span}": values for span, values in zip(NEARBY_SPANS, nearby, strict=True)},
    }
    return in_group("difficulty", difficulty) + in_group("question_traits", question_traits), expected


def in_group(group: str, values: dict[str, Array], needs: str | None = None, of_query: bool = False) -> Named:
    return [(Feature(name, group, needs, of_query), array) for name, array in values.items()]
