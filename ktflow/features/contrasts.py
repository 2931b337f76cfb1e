"""Pairs of histories that differ in their last answer alone, for the penalty in `ktflow.nn.monotony`."""

from dataclasses import replace

import numpy as np

from ktflow.features.rows import Rows
from ktflow.nn.monotony import QUERIES
from ktflow.nn.sequences import Array

MEAN_HISTORY = 30  # rows kept of a history, on average


def contrast_rows(rows: Rows, pairs: int, rng: np.random.Generator) -> tuple[Rows, Array]:
    """Histories 2i and 2i + 1 end in a right and in a wrong answer, then ask about QUERIES questions on its concept.

    Also returns, for each new row, the row of `rows` whose answer its pair varies.
    """
    row, concept = rows.pairs[0], rows.pair_concept
    chosen = rng.integers(len(row), size=pairs)
    by_concept = np.argsort(concept, kind="stable")
    low, high = (np.searchsorted(concept[by_concept], concept[chosen], side) for side in ("left", "right"))
    asked = row[by_concept[rng.integers(low, high, size=(QUERIES, pairs))]].T
    length = np.minimum(rows.position[row[chosen]] + 1, rng.geometric(1 / MEAN_HISTORY, pairs))

    student = np.repeat(np.arange(2 * pairs), np.repeat(length + QUERIES, 2))
    position = np.arange(len(student)) - np.searchsorted(student, student)
    pair = student // 2
    varied, past_end = row[chosen][pair], position - length[pair]  # -1 at the varied answer
    is_query = past_end >= 0
    copied = rows.take(np.where(is_query, asked[pair, np.maximum(past_end, 0)], varied + past_end + 1))
    bare = is_query | ((past_end == -1) & (pair % 2 == 0))  # a request may leave out an answer's other columns
    contrasts = replace(
        copied,
        student=student,
        position=position,
        visible=np.where(is_query, length[pair], np.maximum(copied.visible - copied.position + position, 0)),
        correct=np.where(past_end == -1, 1 - student % 2, copied.correct).astype(np.float32),
        seconds=np.where(is_query, np.nan, copied.seconds),
        values={name: np.where(bare, np.nan, values) for name, values in copied.values.items()},
    )
    return contrasts, varied
