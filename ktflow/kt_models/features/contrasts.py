"""Pairs of histories that end in a right and in a wrong answer, for the monotonicity penalty."""

from dataclasses import replace

import numpy as np

from ktflow.kt_models.base.corpus import QUERIES, Array, Sequences
from ktflow.kt_models.features.featurizer import Featurizer
from ktflow.kt_models.features.rows import Rows

CONTEXT = 20  # rows of a history that are kept; their features sum up all that came before
MAX_PAIRS = 6000


def contrast_pairs(featurizer: Featurizer, rows: Rows, view: Array, rng: np.random.Generator) -> Sequences:
    """Histories 2i and 2i + 1 end in a right and in a wrong answer, then ask QUERIES questions on its concept.

    Featurizing a whole history for each pair would be slow. So one answer in every CONTEXT is varied at once, and
    the log is featurized twice: with random answers there, and with their opposites.
    """
    students = int(rows.student.max()) + 1
    sampled = (rng.permutation(students) <= students * MAX_PAIRS * CONTEXT / len(rows))[rows.student]
    rows, view = rows.take(sampled), view[sampled]
    phase = rng.integers(np.minimum(np.bincount(rows.student), CONTEXT).clip(1))
    varied = np.flatnonzero(rows.position % CONTEXT == phase[rows.student])
    asking, source, place = _with_queries(rows, varied, rng)

    coin = rng.integers(2, size=len(varied))
    copies = []
    for answers in (coin, 1 - coin):
        correct = asking.correct.copy()
        correct[place[varied]] = answers
        copies.append(featurizer.transform(replace(asking, correct=correct), view[source]))

    length = np.minimum(rows.position[varied] + 1, CONTEXT)
    sizes = np.repeat(length + QUERIES, 2)
    history = np.repeat(np.arange(len(sizes)), sizes)
    pair, offsets = history // 2, np.append(0, np.cumsum(sizes))
    past_end = np.arange(len(history)) - offsets[history] - length[pair]  # -1 at the varied answer
    row = place[np.where(past_end < 0, varied[pair] + 1, len(rows) + pair * QUERIES) + past_end]
    copy = (coin[pair] + history + 1) % 2
    skipped = rows.position[varied] + 1 - length
    return replace(
        copies[0],
        offsets=offsets,
        visible=np.maximum(copies[0].visible[row] - skipped[pair], 0),
        question=copies[0].question[row],
        concept_set=copies[0].concept_set[row],
        correct=np.stack([one.correct for one in copies])[copy, row],
        features=np.stack([one.features for one in copies], dtype=np.float16)[copy, row],
        outcomes=np.stack([one.outcomes for one in copies], dtype=np.float16)[copy, row],
    )


def _with_queries(rows: Rows, varied: Array, rng: np.random.Generator) -> tuple[Rows, Array, Array]:
    """Puts queries on each varied answer's concept after its student's rows, as candidates: with no time or context.

    Also returns a row of `rows` with each new row's student, and the new place of each old row and then of each query.
    """
    row, concept = rows.pairs[0], rows.pair_concept
    by_concept = np.argsort(concept, kind="stable")
    wanted = np.repeat(concept[rng.integers(*np.searchsorted(row, [varied, varied + 1]))], QUERIES)
    asked = row[by_concept[rng.integers(*np.searchsorted(concept[by_concept], [wanted, wanted + 1]))]]

    source = np.concatenate([np.arange(len(rows)), np.repeat(varied, QUERIES)])
    order = np.argsort(rows.student[source], kind="stable")
    source, is_query = source[order], order >= len(rows)
    copied, student = rows.take(np.concatenate([np.arange(len(rows)), asked])[order]), rows.student[source]
    bare = is_query | np.isin(source, varied[::2])  # a request may leave out an answer's other columns
    asking = replace(
        copied,
        student=student,
        position=np.arange(len(student)) - np.searchsorted(student, student),
        visible=np.where(is_query, rows.position[source] + 1, copied.visible),
        seconds=np.where(is_query, np.nan, copied.seconds),
        values={name: np.where(bare, np.nan, values) for name, values in copied.values.items()},
    )
    return asking, source, np.argsort(order)
