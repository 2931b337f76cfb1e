"""The last few rows that each query sees."""

import numpy as np

from ktflow.kt_models.base.sequences import Array
from ktflow.kt_models.features.rows import Rows

LAGS = 3
BLOCK_ROWS = 4096


def recent_rows(rows: Rows, count: int, queries: Array) -> tuple[Array, Array]:
    """[count, queries] their indices, the latest first, and whether the history reaches that far back."""
    first = queries - rows.position[queries]
    recent = first + rows.visible[queries] - np.arange(1, count + 1)[:, None]
    seen = recent >= first
    return np.maximum(recent, first, out=recent), seen


def query_blocks(rows: Rows) -> list[Array]:
    """The rows' indices, few enough at a time that what is gathered for them stays in the processor's cache."""
    return np.array_split(np.arange(len(rows)), len(rows) // BLOCK_ROWS + 1)


def situation(rows: Rows, residual: Array) -> Array:
    """[1 + LAGS, rows] whether the query repeats the last question, and the last residuals."""
    recent, seen = recent_rows(rows, LAGS, np.arange(len(rows)))
    retry = seen[0] & (rows.question_key[recent[0]] == rows.question_key)
    return np.vstack([0.7 * retry, residual[recent] * seen], dtype=np.float32)  # 0.7 brings it to a residual's scale
