"""How the student did just now on questions related to the query: near it in id order, or usually met just before."""

import numpy as np

from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.features.rows import Named, Rows, in_group

LAGS = 3
BLOCK_ROWS = 4096
RECENT_ROWS = 16
DECAY = 0.95  # for each step back
ID_SCALES = (1.5, 8, 50)  # the distance in id order, in questions, at which an answer counts half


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


def related_features(rows: Rows, residual: Array, carry_over: Array) -> Named:
    """`carry_over` [rows, 2 * situations] has the slopes of each row's question, then the situation's means."""
    slot = rows.slot.astype(np.float32)
    blocks = [_near_in_id_order(rows, queries, slot, residual) for queries in query_blocks(rows)]
    near = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    return in_group("related_record", near | _carried_over(rows, residual, carry_over))


def _near_in_id_order(rows: Rows, queries: Array, slot: Array, residual: Array) -> dict[str, Array]:
    recent, seen = recent_rows(rows, RECENT_ROWS, queries)
    step = (slot[queries] - slot[recent]) / 2
    recency, residuals = seen * DECAY ** np.arange(1, RECENT_ROWS + 1, dtype=np.float32)[:, None], residual[recent]
    values = {"id_step": np.log1p(np.abs(np.where(seen[0], step[0], 1e4))), "id_is_next": seen[0] & (step[0] == 1)}
    for scale in ID_SCALES:
        weight = recency / (1 + np.square(step / scale))
        total = weight.sum(axis=0)
        values[f"residual_within_{scale}"] = (weight * residuals).sum(axis=0) / (total + 1.5)
        values[f"answers_within_{scale}"] = np.log1p(total)
    return values


def _carried_over(rows: Rows, residual: Array, carry_over: Array) -> dict[str, Array]:
    slopes, means = np.split(carry_over.T, 2)
    now = situation(rows, residual)
    effects = slopes * (now - means)
    return {
        "is_retry": now[0] > 0,
        "retry_share": means[0],
        "retry_effect": effects[0],
        "carry_over": effects.sum(axis=0),
        "carry_over_last": slopes[1],
        "carry_over_earlier": slopes[2:].sum(axis=0),
    }
