"""The last few rows that each query sees."""

import numpy as np

from ktflow.features.rows import Rows
from ktflow.nn.sequences import Array

LAGS = 3


def recent_rows(rows: Rows, count: int) -> tuple[Array, Array]:
    """[count, rows] their indices, the latest first, and whether the history reaches that far back."""
    position = rows.visible - np.arange(1, count + 1)[:, None]
    return np.arange(len(rows)) - rows.position + np.maximum(position, 0), position >= 0


def situation(rows: Rows, residual: Array) -> Array:
    """[1 + LAGS, rows] whether the query repeats the last question, and the last residuals."""
    recent, seen = recent_rows(rows, LAGS)
    retry = seen[0] & (rows.question_key[recent[0]] == rows.question_key)
    return np.vstack([0.7 * retry, residual[recent] * seen]).astype(np.float32)  # 0.7 brings it to a residual's scale
