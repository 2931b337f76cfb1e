"""Scores of predictions, and their calibration by Platt scaling, in NumPy alone."""

from dataclasses import dataclass

import numpy as np

from ktflow.kt_models.base.corpus import Array

# How far a trained network's slope and intercept are expected to lie from 1 and 0.
PRIOR_DEVIATION = np.array([0.15, 0.05])
# Bounds `p` away from 0 and 1, whatever the network says.
MAX_LOGIT = 12.0


def auc(correct: Array, score: Array) -> float:
    """The area under the ROC curve, ties counting half. NaN unless both classes are present."""
    right, wrong = np.sort(score[correct == 1]), np.sort(score[correct == 0])
    if not len(right) or not len(wrong):
        return float("nan")
    beaten = np.searchsorted(wrong, right, "left").sum() + np.searchsorted(wrong, right, "right").sum()
    return float(beaten / (2 * len(right) * len(wrong)))


def log_loss(correct: Array, logits: Array) -> float:
    return float(np.logaddexp(0, np.where(correct == 1, -logits, logits)).mean(dtype=np.float64))


def sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def logit(probability: Array) -> Array:
    return np.log(probability) - np.log1p(-probability)


@dataclass(frozen=True)
class Calibration:
    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, logits: Array) -> Array:
        return self.slope * logits.astype(np.float64) + self.intercept


def probability_of(logits: Array) -> Array:
    return sigmoid(np.clip(logits, -MAX_LOGIT, MAX_LOGIT))


def fit_calibration(logits: Array, correct: Array) -> Calibration:
    """Newton's method with a prior on no change, so that a handful of validation answers cannot bend a sound model."""
    inputs = np.stack([logits, np.ones_like(logits)], axis=1).astype(np.float64)
    identity, precision = np.array([1.0, 0.0]), PRIOR_DEVIATION**-2
    fitted = identity.copy()
    for _ in range(25):
        p = sigmoid(inputs @ fitted)
        gradient = inputs.T @ (p - correct) + precision * (fitted - identity)
        step = np.linalg.solve((inputs.T * (p * (1 - p))) @ inputs + np.diag(precision), gradient)
        fitted -= step / max(1.0, 4 * np.abs(step).max())  # short steps cannot overshoot
        if np.abs(step).max() < 1e-6:
            break
    return Calibration(slope=max(float(fitted[0]), 0.05), intercept=float(fitted[1]))
