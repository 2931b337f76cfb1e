"""Mastery: a logistic regression for the first answer when a student comes back to a concept.

Its weights are never negative. So, with inputs that each follow the answers, a right answer never lowers mastery and a
wrong one never raises it.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import NormalDist

import numpy as np

from ktflow.kt_models.base.corpus import UNKNOWN_CONCEPT, Array
from ktflow.kt_models.base.scores import logit, sigmoid
from ktflow.kt_models.features.featurizer import Featurizer
from ktflow.kt_models.features.statistics import RATE_LIMITS
from ktflow.kt_models.features.vocabulary import Vocabulary
from ktflow.kt_models.tracer.mastery.evidence import Evidence

FILE = "mastery.json"
STATUSES = ("not_started", "learning", "mastered", "fading")
COVERAGE = 0.9  # of the interval
# A run of n right answers keeps mastery above the p for which p^(n + 1) is this small: 0.62 after ten. Likewise wrong.
UNLIKELY, LONGEST_RUN = 0.005, 40
# Of the variance about an untried concept: the share that no evidence removes, and the attempts that halve the rest.
LASTING_SHARE, HALVING_ATTEMPTS = 0.55, 4.0
DAY = 86_400.0


@dataclass(frozen=True)
class MasteryModel:
    """The defaults are the prior of a fit, and serve as they are for a model of format 1, which has none."""

    weights: list[float] = field(default_factory=lambda: [0.15, 0.2, 0.1, 0.15, 0.3, 0.05, 0.1, 0.05, 5.5])
    rate_weight: float = 1.1  # of the logit of the concept's success rate
    intercept: float = -0.1
    offsets: list[float] = field(default_factory=list)  # by the vocabulary's index of a concept
    variance: float = 1.0  # of the logit, about an untried concept
    forgetting: float = 0.0  # after a time t, (1 + t / usual_absence)^-forgetting is left of what practice added
    usual_absence: float = DAY
    mastered: float = 0.8
    least_right: int = 3  # answers, before a concept counts as mastered

    def levels(self, featurizer: Featurizer, key: Array) -> Array:
        """The logit of each concept, for a student of whom nothing is known."""
        index = np.where(key < featurizer.vocabulary.concept_count, key, UNKNOWN_CONCEPT)
        offsets = np.array(self.offsets)[index] if self.offsets else 0
        return self.intercept + self.rate_weight * rate_logits(featurizer)[index] + offsets

    def logits(self, evidence: Evidence, level: Array) -> tuple[Array, Array]:
        """Without forgetting; and how much of that the student's practice of the concept has added."""
        floor, ceiling = logit(UNLIKELY ** (1 / (1 + evidence.runs.clip(max=LONGEST_RUN)))).T * [[1], [-1]]
        logits = np.minimum(np.maximum(level + evidence.inputs @ self.weights, floor), ceiling)
        return logits, (logits - level - self.weights[-1] * evidence.ability).clip(0)

    def estimate(
        self, featurizer: Featurizer, key: Array, evidence: Evidence, seconds: Array | float
    ) -> dict[str, Array]:
        """`mastery` at the time `seconds`, its `low` and `high`, and its `status` as an index of STATUSES."""
        fresh, gain = self.logits(evidence, self.levels(featurizer, key))
        # Only a right answer restarts the clock, or else a wrong one could raise mastery.
        absence = np.nan_to_num(seconds - evidence.last_right).clip(0)
        logits = fresh - gain * (1 - (1 + absence / self.usual_absence) ** -self.forgetting)
        margin = NormalDist().inv_cdf((1 + COVERAGE) / 2) * np.sqrt(self.variance * doubt(evidence.attempts))
        mastery, has_shown = sigmoid(logits), evidence.right >= self._right_needed(featurizer.vocabulary, key)
        cases = [evidence.attempts == 0, ~has_shown | (sigmoid(fresh) < self.mastered), mastery >= self.mastered]
        return {
            "mastery": mastery,
            "low": sigmoid(logits - margin),
            "high": sigmoid(logits + margin),
            "status": np.select(cases, range(3), 3),
        }

    def _right_needed(self, vocabulary: Vocabulary, key: Array) -> Array:
        """A concept with fewer questions than `least_right` could otherwise never be mastered."""
        questions = np.append(vocabulary.questions_by_concept, 0)[key.clip(max=vocabulary.concept_count)]
        return np.where(
            (questions > 0) & (not vocabulary.stand_ins), questions.clip(max=self.least_right), self.least_right
        )

    def save(self, folder: Path) -> None:
        (folder / FILE).write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> "MasteryModel":
        return cls(**json.loads((folder / FILE).read_text())) if (folder / FILE).exists() else cls()


def rate_logits(featurizer: Featurizer) -> Array:
    """[concepts] of each one's success rate for an average student."""
    return logit(featurizer.statistics["concept"][0, :, 1].astype(np.float64).clip(*RATE_LIMITS))


def doubt(attempts: Array) -> Array:
    return LASTING_SHARE + (1 - LASTING_SHARE) / (1 + attempts / HALVING_ATTEMPTS)
