"""For each question, a logistic curve of success against ability: the two-parameter model of item response theory."""

from dataclasses import dataclass

import numpy as np

from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.base.scores import sigmoid
from ktflow.tasks.analyse.ability import Ability, Rasch
from ktflow.tasks.analyse.answers import Answers

STEPS = 8
# Of the priors around the log's usual level and slope. They are wide, so that a faulty question can stand out.
LEVEL_DEVIATION, SLOPE_DEVIATION = 2.0, 1.0
WEAK_DEVIATION = 2.5  # of a prior on the slope around 0, for judging its sign
LEAST_USUAL_SLOPE = 0.2
AMPLE_STUDENTS = 100
LOGISTIC_NORMAL = np.pi / 8  # mean(sigmoid(x + noise)) is near sigmoid(x / sqrt(1 + this * variance of the noise))


@dataclass(frozen=True)
class Curves:
    """logit = level + slope * ability, fitted to first answers. The arrays have an entry for each question."""

    level: Array
    slope: Array
    level_error: Array
    slope_error: Array

    @classmethod
    def fit(cls, answers: Answers, ability: Array, level: float, slope: float, slope_deviation: float) -> "Curves":
        first, count = answers.is_first, len(answers.questions)
        question, correct, x = answers.question[first], answers.correct[first], ability[first]
        levels, slopes = np.full(count, 0.0), np.full(count, 0.0)
        for _ in range(STEPS):
            p = sigmoid(levels[question] + slopes[question] * x)
            residual, weight = correct - p, p * (1 - p)
            sums = [np.bincount(question, values, count) for values in (weight, weight * x, weight * x * x)]
            a, b, c = sums[0] + LEVEL_DEVIATION**-2, sums[1], sums[2] + slope_deviation**-2
            by_level = np.bincount(question, residual, count) - (levels - level) / LEVEL_DEVIATION**2
            by_slope = np.bincount(question, residual * x, count) - (slopes - slope) / slope_deviation**2
            determinant = a * c - b * b
            levels += ((c * by_level - b * by_slope) / determinant).clip(-1.5, 1.5)
            slopes += ((a * by_slope - b * by_level) / determinant).clip(-1.5, 1.5)
        return cls(levels, slopes, np.sqrt(c / determinant), np.sqrt(a / determinant))

    def chance(self, question: Array, ability: Array) -> Array:
        return sigmoid(self.level[question] + self.slope[question] * ability)


@dataclass(frozen=True)
class Items:
    reported: Curves  # drawn towards the usual slope, which is the best guess where answers are few
    own: Curves  # with next to no prior on the slope, as evidence against a question must be
    students: Array
    usual_slope: float
    slope_variance: float  # between questions, without that of sampling

    @classmethod
    def fit(cls, answers: Answers, rasch: Rasch, ability: Ability) -> "Items":
        level = float(rasch.easiness.mean())
        own = Curves.fit(answers, ability.at_answer, level, 0, WEAK_DEVIATION)
        students = answers.students_by_question
        weight = 1 / (own.slope_error**2 + 0.1)
        usual = float(np.average(own.slope, weights=weight))
        variance = float(np.average((own.slope - usual) ** 2 - own.slope_error**2, weights=weight**2))
        fitted = Curves.fit(answers, ability.at_answer, level, usual, SLOPE_DEVIATION)
        # Doubt about ability flattens a curve, and this undoes that.
        steeper = 1 / np.sqrt((1 - LOGISTIC_NORMAL * ability.doubt * fitted.slope**2).clip(0.5))
        reported = Curves(*(values * steeper for values in vars(fitted).values()))
        return cls(reported, own, students, usual, max(variance, (usual / 4) ** 2, 0.01))

    @property
    def discriminate(self) -> bool:
        """Whether strong students clearly do better on most questions. If not, no slope counts against a question."""
        return self.usual_slope > max(np.sqrt(self.slope_variance), LEAST_USUAL_SLOPE)

    @property
    def caution(self) -> Array:
        """How many times the usual evidence it takes to accuse each question."""
        return (AMPLE_STUDENTS / self.students).clip(1)
