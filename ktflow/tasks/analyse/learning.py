"""Learning curves, from an additive factors model with random effects. For each concept,

    logit = level + rate * opportunity + the student's ability on other concepts + the question + the student's start

The start is integrated out. That is what allows for students who leave once they succeed: those who stay are then
known to be the weaker ones, and are compared with themselves.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.base.scores import sigmoid
from ktflow.tasks.analyse.ability import LEAST_VARIANCE, Rasch
from ktflow.tasks.analyse.answers import Answers
from ktflow.tasks.analyse.items import LOGISTIC_NORMAL

OPPORTUNITIES = 20  # a student's first answers on a concept that count
NODES = 9  # of the quadrature over a student's start
ROUNDS = 20
PRIOR_PRECISION = np.diag([1 / 3.0**2, 1 / 0.5**2])  # of a concept's level and rate


@dataclass(frozen=True)
class Learning:
    level: Array  # [concepts] the logit at the first opportunity, for its usual student and question
    rate: Array  # [concepts] logits an opportunity
    rate_error: Array
    flattening: float  # from a logit of the model to that of the mean chance over students and questions
    # [concepts, OPPORTUNITIES]
    students: Array
    right: Array
    deviation: Array  # from the line, in logits
    deviation_error: Array

    def chance(self, logits: Array) -> Array:
        return sigmoid(self.flattening * logits)


class _Model:
    """Fitted by expectation maximisation. An entry is an answer and one of its concepts."""

    def __init__(self, answers: Answers, rasch: Rasch) -> None:
        tags, kept = answers.tags, answers.tags.opportunity < OPPORTUNITIES
        self.concept, self.pair, row = tags.concept[kept], tags.pair[kept], tags.row[kept]
        self.opportunity, self.correct = tags.opportunity[kept], answers.correct[row]
        self.starts = np.flatnonzero(self.opportunity == 0)
        residual, weight = (np.bincount(tags.pair, own[tags.row])[self.pair] for own in (rasch.residual, rasch.weight))
        ability = rasch.without(answers.student[row], residual, weight, np.bincount(answers.student, rasch.weight))
        starters = self.concept[self.starts]
        self.ability = ability - (np.bincount(starters, ability[self.starts]) / np.bincount(starters))[self.concept]
        items, self.item = np.unique(self.concept * len(answers.questions) + answers.question[row], return_inverse=True)
        self.item_concept = items // len(answers.questions)
        self.nodes, self.node_weights = (values.astype(np.float32) for values in hermegauss(NODES))

        self.lines, self.effects = np.zeros((len(answers.concepts), 2)), np.zeros(len(items))
        self.effect_variance, self.ability_weight, self.spread = 0.5, 1.0, 0.7

    def expect(self) -> None:
        """The posterior over each start's nodes, and under it each entry's `residual` and `weight`."""
        level, rate = self.lines[self.concept].T
        logits = level + rate * self.opportunity + self.effects[self.item] + self.ability_weight * self.ability
        sign = (2 * self.correct - 1).astype(np.float32)
        signed = (logits.astype(np.float32) + np.float32(self.spread) * self.nodes[:, None]) * sign  # [nodes, entries]
        likelihood = 1 / (1 + np.exp(-signed.clip(-30, 30)))
        scores = np.add.reduceat(np.log(likelihood), self.starts, axis=1)
        posterior = np.exp(scores - scores.max(axis=0)) * self.node_weights[:, None]
        self.posterior = posterior / posterior.sum(axis=0)
        self.residuals = (1 - likelihood) * sign
        weighted = np.repeat(self.posterior, np.diff(self.starts, append=len(sign)), axis=1) * (1 - likelihood)
        weights = weighted * likelihood
        self.residual, self.weight = weighted.sum(axis=0) * sign, weights.sum(axis=0)
        self.spread_step = float(self.nodes @ (weighted @ sign) / (self.nodes**2 @ weights.sum(axis=1) + 1))

    def maximise(self) -> None:
        """One Newton step. Lines and questions move together, as a fixed order of questions makes them hard to part."""
        x, weight, residual = self.opportunity, self.weight, self.residual
        sums = np.column_stack([np.bincount(self.item, values) for values in (weight, weight * x, weight * x * x)])
        precision = sums[:, 0] + 1 / self.effect_variance
        self.item_means = means = sums[:, :2] / precision[:, None]
        by_effect = np.bincount(self.item, residual) - self.effects / self.effect_variance
        scores = np.column_stack([np.bincount(self.concept, values) for values in (residual, residual * x)])
        by_line = scores - self._by_concept(means * by_effect[:, None]) - self.lines @ PRIOR_PRECISION
        left = sums[:, [[0, 1], [1, 2]]] - means[:, :, None] * sums[:, None, :2]
        self.curvature = self._by_concept(left) + PRIOR_PRECISION
        step = np.linalg.solve(self.curvature, by_line[..., None])[..., 0]
        step /= np.maximum(np.abs(step * [1, OPPORTUNITIES / 2]).max(axis=1, keepdims=True), 1)
        self.lines += step
        self.effects += (by_effect / precision - (means * step[self.item_concept]).sum(axis=1)).clip(-1, 1)
        self.effect_variance = max(float(np.mean(self.effects**2 + 1 / precision)), LEAST_VARIANCE)
        self.ability_weight += residual @ self.ability / (weight @ self.ability**2 + 1)
        self.spread += np.clip(self.spread_step, -0.5, 0.5)

    def rate_errors(self) -> Array:
        """Louis's method: what is unknown about the starts is taken off the curvature."""
        inputs = np.stack([np.ones(len(self.item)), self.opportunity]) - self.item_means[self.item].T
        scores = np.stack([np.add.reduceat(self.residuals * own, self.starts, axis=1) for own in inputs])
        scores -= (scores * self.posterior).sum(axis=1, keepdims=True)
        missing = np.zeros_like(self.curvature)
        np.add.at(missing, self.concept[self.starts], np.einsum("inp,jnp,np->pij", scores, scores, self.posterior))
        known = self.curvature - missing
        information = known[:, 1, 1] - known[:, 0, 1] ** 2 / known[:, 0, 0].clip(PRIOR_PRECISION[0, 0])
        return information.clip(PRIOR_PRECISION[1, 1]) ** -0.5

    def _by_concept(self, values: Array) -> Array:
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.item_concept, prepend=-1)))


def fit_learning(answers: Answers, rasch: Rasch) -> Learning:
    model = _Model(answers, rasch)
    model.expect()
    for _ in range(ROUNDS):
        model.maximise()
        model.expect()
    cell, shape = model.concept * OPPORTUNITIES + model.opportunity, (len(answers.concepts), OPPORTUNITIES)
    students, right, residual, weight = (
        np.bincount(cell, values, np.prod(shape)).reshape(shape)
        for values in (None, model.correct, model.residual, model.weight)
    )
    usual_question = np.bincount(model.concept, model.effects[model.item]) / np.bincount(model.concept)
    variance = model.spread**2 + model.effects[model.item].var() + np.var(model.ability_weight * model.ability)
    return Learning(
        level=model.lines[:, 0] + usual_question,
        rate=model.lines[:, 1],
        rate_error=model.rate_errors(),
        flattening=float(1 / np.sqrt(1 + LOGISTIC_NORMAL * variance)),
        students=students,
        right=right,
        deviation=residual / (weight + 1),
        deviation_error=(weight + 1) ** -0.5,
    )
