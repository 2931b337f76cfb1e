"""Scores of predictions, in NumPy alone."""

import numpy as np

from ktflow.kt_models.base.sequences import Array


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
