"""Finds the date at which a question began to behave differently, as after an edit to its text or its key."""

from dataclasses import dataclass

import numpy as np

from ktflow.kt_models.base.corpus import Array
from ktflow.tasks.analyse.answers import Answers, sum_before
from ktflow.tasks.analyse.items import Items

LEAST_ANSWERS = 20  # on each side of the date
# Both are high because the best of many dates is taken.
EVIDENT_SHIFT = 16.0  # chi-square
EVIDENT_INVERSION = 2.5  # log likelihood ratio
LEAST_STEP = 0.1  # in the share right. Near 0% and 100%, a few answers can look like a large step in logits
LEAST_DRIFT = 0.2  # logits that a sound question may move between cohorts. A log can show that its own move more
DRIFT_MARGIN = 1.5  # on the drift that a log shows, as drifts have long tails
CHI_SQUARE_MEDIAN = 0.455
LEVELS = np.arange(-4, 4.1, 0.5)


@dataclass(frozen=True)
class Changes:
    """An entry for each question that changed."""

    question: Array
    seconds: Array  # of the first answer after the change
    rate_before: Array
    rate_after: Array


class _Timeline:
    """Dated first answers, by question and then by time. Each is a possible start of a change."""

    def __init__(self, answers: Answers, ability: Array) -> None:
        rows = np.flatnonzero(answers.is_first & ~np.isnan(answers.seconds))
        rows = rows[np.lexsort((answers.seconds[rows], answers.question[rows]))]
        self.question, self.correct = answers.question[rows], answers.correct[rows]
        self.ability, self.seconds = ability[rows], answers.seconds[rows]
        self.counts = self.sides(np.ones(len(rows)))
        self.possible = (self.counts.min(axis=0) >= LEAST_ANSWERS) & (np.diff(self.seconds, prepend=np.inf) > 0)

    def sides(self, values: Array) -> Array:
        """[2, answers] the question's sum before each answer, and from it on."""
        before = sum_before(values, self.question)
        return np.stack([before, np.bincount(self.question, values)[self.question] - before])

    def shift(self, p: Array) -> tuple[Array, Array]:
        """A score test of a step in difficulty beyond the log's usual drift; and the log likelihood that drift adds."""
        weights = self.sides(p * (1 - p)) + 1e-9
        steps = np.diff(self.sides(self.correct - p) / weights, axis=0)[0]
        noise = (1 / weights).sum(axis=0)
        middle = (self.counts[0] == self.counts.sum(axis=0) // 2) & (self.counts[0] >= LEAST_ANSWERS)
        drift = np.median(steps[middle] ** 2 / CHI_SQUARE_MEDIAN - noise[middle]) if middle.sum() >= 10 else 0
        variance = noise + max(DRIFT_MARGIN * drift, LEAST_DRIFT**2)
        return steps**2 / variance, (steps**2 / noise - steps**2 / variance - np.log(variance / noise)) / 2

    def inversion(self, p: Array, slope: float) -> Array:
        """How much better than `p` the log's usual slope fits, once the outcomes on one side are inverted."""
        sign, best = 2 * self.correct - 1, np.full(len(p), -np.inf)
        for level in LEVELS:
            signed = sign * (level + slope * self.ability)
            sound = -np.log1p(np.exp(-signed))
            best = np.maximum(best, self.sides(sound).sum(axis=0) - self.sides(signed).min(axis=0))
        return best - self.sides(np.log(np.where(self.correct, p, 1 - p))).sum(axis=0)


def find_changes(answers: Answers, ability: Array, items: Items) -> Changes:
    timeline = _Timeline(answers, ability)
    question = timeline.question
    p = items.own.chance(question, timeline.ability).clip(1e-6, 1 - 1e-6)
    shift, by_drift = timeline.shift(p)
    surprises = timeline.sides(timeline.correct - p) / timeline.counts.clip(1)
    shift *= np.abs(surprises[1] - surprises[0]) >= LEAST_STEP
    inversion = timeline.inversion(p, items.usual_slope) - by_drift if items.discriminate else 0
    evidence = np.maximum(shift / EVIDENT_SHIFT, inversion / EVIDENT_INVERSION)
    found = np.flatnonzero(timeline.possible & (evidence > items.caution[question]))
    found = found[np.argsort(-evidence[found], kind="stable")]
    best = found[np.unique(question[found], return_index=True)[1]]
    rates = timeline.sides(timeline.correct)[:, best] / timeline.counts[:, best]
    return Changes(question[best], timeline.seconds[best], *rates)
