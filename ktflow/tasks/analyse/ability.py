"""How able each student was at each answer, judged without that answer."""

from dataclasses import dataclass

import numpy as np

from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.base.scores import logit, sigmoid
from ktflow.tasks.analyse.answers import Answers, sum_before

ROUNDS = 12
RECENT_ANSWERS = 20
LOCAL_PRECISION = 2.0  # of the prior on a student's strength on one concept, or of late, in 1 / logit²
LEAST_VARIANCE = 0.01


@dataclass(frozen=True)
class Rasch:
    """The model logit = ability of the student + easiness of the question, on first answers."""

    ability: Array
    easiness: Array
    variance: float  # of ability
    residual: Array  # of each answer, and 0 for a repeated one
    weight: Array  # the information in each answer, likewise

    @classmethod
    def fit(cls, answers: Answers) -> "Rasch":
        """Newton steps for students and questions in turn, with normal priors whose variances are learnt."""
        groups, counted = (answers.student, answers.question), answers.is_first
        mean = logit((answers.correct[counted].sum() + 1) / (counted.sum() + 2))
        effects, variances = [np.zeros(group.max() + 1) for group in groups], [1.0, 1.0]
        for step in range(2 * ROUNDS + 1):
            p = sigmoid(mean + effects[0][answers.student] + effects[1][answers.question])
            residual, weight = (answers.correct - p) * counted, p * (1 - p) * counted
            if step < 2 * ROUNDS:
                side = step % 2
                precision = np.bincount(groups[side], weight) + 1 / variances[side]
                gradient = np.bincount(groups[side], residual) - effects[side] / variances[side]
                effects[side] += (gradient / precision).clip(-1, 1)
                mean += effects[side].mean()
                effects[side] -= effects[side].mean()
                variances[side] = max(np.mean(effects[side] ** 2 + 1 / precision), LEAST_VARIANCE)
        return cls(effects[0], mean + effects[1], variances[0], residual, weight)

    def without(self, student: Array, residual: Array, weight: Array, total_weight: Array) -> Array:
        """Each `student`'s ability had some answers, with those sums, not been given: one Newton step back."""
        return self.ability[student] - residual / (total_weight[student] - weight + 1 / self.variance)


@dataclass(frozen=True)
class Ability:
    at_answer: Array  # on a scale where true ability has mean 0 and standard deviation 1
    doubt: float  # the share of that variance that the other answers leave unexplained

    @classmethod
    def estimate(cls, answers: Answers, rasch: Rasch) -> "Ability":
        """A logistic regression on general ability, recent form, strength on the concept, and practice of it.

        Only the first looks ahead. Where students stop once they succeed, what follows an answer gives it away.
        """
        tags, student = answers.tags, answers.student
        totals = np.bincount(student, rasch.weight)
        general = rasch.without(student, rasch.residual, rasch.weight, totals)
        on_concept = [sum_before(values[tags.row], tags.pair) for values in (rasch.residual, rasch.weight)]
        recent = [_recent_sum(values, student) for values in (rasch.residual, rasch.weight)]
        inputs = np.column_stack(
            [
                general,
                recent[0] / (recent[1] + LOCAL_PRECISION),
                answers.mean_over_concepts(on_concept[0] / (on_concept[1] + LOCAL_PRECISION)),
                answers.mean_over_concepts(np.log1p(tags.opportunity)),
            ]
        )
        first = answers.is_first
        ability = inputs @ _regress(inputs[first], answers.correct[first], answers.question[first], rasch.easiness)
        ability -= ability[first].mean()
        unexplained = np.mean(1 / (totals + 1 / rasch.variance)[student[first]])
        variance = ability[first].var() + unexplained
        return cls(ability / np.sqrt(variance), float(unexplained / variance))


def _recent_sum(values: Array, student: Array) -> Array:
    before = sum_before(values, student)
    earlier = (np.arange(len(values)) - RECENT_ANSWERS).clip(0)
    return before - np.where(student[earlier] == student, before[earlier], 0)


def _regress(inputs: Array, correct: Array, question: Array, easiness: Array) -> Array:
    """The inputs' weights, from comparing answers to the same question. None is negative."""
    counts = np.bincount(question).clip(1)
    centred = np.column_stack([column - (np.bincount(question, column) / counts)[question] for column in inputs.T])
    weights, offset = np.zeros(inputs.shape[1]), easiness[question]
    for _ in range(4):
        p = sigmoid(offset + centred @ weights)
        curvature = (centred.T * (p * (1 - p))) @ centred + np.eye(len(weights))
        weights += np.linalg.solve(curvature, centred.T @ (correct - p) - weights)
    return weights.clip(0)
