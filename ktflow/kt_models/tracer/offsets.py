"""How much easier or harder each question and concept has lately been than the network expects."""

from dataclasses import dataclass

import numpy as np

from ktflow.kt_models.base.corpus import UNKNOWN_CONCEPT, Array
from ktflow.kt_models.base.scores import sigmoid
from ktflow.kt_models.features.rows import Rows

# Prior deviations, in logits.
OVERALL_DEVIATION, CONCEPT_DEVIATION, QUESTION_DEVIATION = 0.1, 0.3, 0.7
OUTLIER = 3  # standard errors
ROUNDS = 12


@dataclass(frozen=True)
class Offsets:
    question: Array  # [questions]
    variance: Array  # [questions] of each question's offset
    concept: Array  # [concepts]

    def __call__(self, logits: Array, rows: Rows) -> Array:
        """A doubtful offset draws the logit towards 0, by the probit approximation to the logistic-normal integral."""
        shifted = logits + self.question[rows.question] + rows.mean_over_concepts(self.concept[rows.pair_concept])
        return shifted / np.sqrt(1 + np.pi / 8 * self.variance[rows.question])


def drift(logits: Array, rows: Rows, weight: Array) -> float:
    """The deviation of the questions' errors, in logits, beyond what chance gives.

    A late change can cancel out over all rows, so the newer half, by weight, is measured by itself too.
    """
    return max(_spread(logits, rows, weight >= least) for least in np.quantile(weight[weight > 0], [0, 0.5]))


def _spread(logits: Array, rows: Rows, weight: Array) -> float:
    """By the method of moments."""
    error, variance = _errors(logits, rows, weight, 1)
    precision = 1 / (1 + variance * QUESTION_DEVIATION**2) ** 2  # so that a few much answered questions do not decide
    return float(np.sqrt(max(precision @ (error**2 - variance) / (precision @ variance**2 + 1e-9), 0)))


def _errors(logits: Array, rows: Rows, weight: Array, questions: int) -> tuple[Array, Array]:
    """Each question's sum of residuals, and its variance if the logits are right."""
    p, question = sigmoid(logits), rows.question[weight > 0]
    error, variance = (np.bincount(question, terms[weight > 0], questions) for terms in (rows.correct - p, p * (1 - p)))
    return error, variance


def fit_offsets(logits: Array, rows: Rows, weight: Array, strength: float, questions: int, concepts: int) -> Offsets:
    """A weighted logistic regression with normal priors, by Newton steps on one kind of offset at a time.

    `strength` scales the questions' prior deviation, unless a question's own error is far beyond chance.
    """
    error, variance = _errors(logits, rows, weight, questions)
    evident = np.sqrt((error**2 - OUTLIER**2 * variance).clip(0)) / (variance + 1)
    deviations = np.maximum(strength * QUESTION_DEVIATION, evident.clip(max=QUESTION_DEVIATION))
    every_row, pair_row = np.arange(len(rows)), rows.pairs[0]
    pair_share = (rows.pair_concept > UNKNOWN_CONCEPT) / np.bincount(pair_row)[pair_row]
    overall, concept, question = np.zeros(1), np.zeros(concepts), np.zeros(questions)
    terms = [
        (overall, OVERALL_DEVIATION, every_row, np.zeros_like(every_row), 1.0),
        (concept, CONCEPT_DEVIATION, pair_row, rows.pair_concept, pair_share),
        (question, deviations, every_row, rows.question, 1.0),
    ]
    logits = logits.astype(np.float64)
    for _ in range(ROUNDS):
        for offsets, deviation, row, index, share in terms:
            p = sigmoid(logits)
            gradient = np.bincount(index, share * (weight * (rows.correct - p))[row], len(offsets))
            precision = np.bincount(index, share * (weight * p * (1 - p))[row], len(offsets)) + deviation**-2
            step = np.clip((gradient - offsets / deviation**2) / precision, -1, 1)  # short steps cannot overshoot
            offsets += step
            logits += np.bincount(row, share * step[index], len(rows))
    return Offsets(*(values.astype(np.float32) for values in (question + overall, 1 / precision, concept)))
