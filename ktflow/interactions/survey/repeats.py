"""Decides which repeated rows of a log are copies."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from ktflow.interactions.conventions import Conventions
from ktflow.interactions.fields import ORDER_KEYS
from ktflow.interactions.neighbours import Neighbours
from ktflow.interactions.order import ENOUGH
from ktflow.interactions.repeats import first_rows, one_moment

REPEAT_WINDOWS = (0.0, 1.0, 2.0, 5.0, 10.0)  # seconds within which a client may send an answer again
RARE = 0.005  # of the rows: less than this is an accident, and no habit of the export


def find_repeats(pairs: Neighbours, conventions: Conventions, has_questions: bool, keep: bool | None) -> Conventions:
    """Adds what a sample of ordered rows shows. `keep` is the user's word on repeats, if they gave one."""
    at_once = pairs.outcome_pairs(pairs.instant & pairs.question & pairs.same("concepts"))
    share_a_time = at_once[0, 1] >= max(ENOUGH, at_once.sum() / 10)  # misses are mended in no time: tries share a time
    merges = not (share_a_time if keep is None else keep)
    conventions = replace(conventions, merges_repeats=bool(merges), id_an_answer=False)
    if not has_questions:
        moments = pairs.outcome_pairs(one_moment(pairs) & ~pairs.question)
        agree = bool(np.trace(moments) >= 0.95 * moments.sum())
        conventions = replace(conventions, row_a_concept=agree, concept_pairs=sorted(_concept_pairs(pairs)))
    by_id = tuple(pairs.keys) == ORDER_KEYS
    if not keep:
        first = first_rows(pairs, conventions, has_questions)
        window, tries = _repeat_window(pairs.rows.filter(first == np.arange(len(first))))
        window = 0.0 if window is None and keep is False else window
        conventions = replace(conventions, repeat_seconds=window, tries_look_like_copies=tries > 4 * RARE * len(first))
    if (by_id or "bundle" in pairs.rows) and keep is None:
        trusting = replace(conventions, id_an_answer=True)
        first = first_rows(pairs, conventions, has_questions)
        apart = first != np.arange(len(first))
        if apart.sum() > RARE * len(apart):
            apart = first != first_rows(pairs, trusting, has_questions)
        return conventions if apart.sum() > RARE * len(apart) else trusting
    return replace(conventions, id_an_answer=bool(keep))


def _repeat_window(rows: pl.DataFrame) -> tuple[float | None, int]:
    """The seconds within which repeats are copies, and how many real tries come that soon.

    Copies repeat right and wrong answers alike, and never differ. Further tries follow misses, and often differ.
    """
    timed, right = "time" in rows, rows["correct"].to_numpy()
    pairs = Neighbours(rows.sort("student", "question", maintain_order=True) if timed else rows)
    gap, window, tries = np.abs(pairs.gap) if timed else np.zeros(len(rows)), None, 0
    for low, high in pairwise((-1.0, *REPEAT_WINDOWS, 60.0)):
        if high == 60 and (window is None or (gap % 60 > 0).any()):
            break  # only in a log kept in minutes can a copy be a minute late
        counts = pairs.outcome_pairs(pairs.question & (gap > low) & (gap <= high))
        (missed_again, mended), (spoilt, right_again) = counts.tolist()
        if right_again + spoilt < max(ENOUGH / 2, RARE * right.sum()):
            continue
        never_differ = spoilt / (right_again + spoilt) < (1 - right.mean()) / 5
        if not never_differ or 2 * missed_again * right.mean() < right_again * (1 - right.mean()):
            break
        window, tries = high, tries + mended + spoilt
    return window, tries


def _concept_pairs(pairs: Neighbours) -> Iterator[list[str]]:
    """Neighbouring concepts whose outcomes agree too well for two answers."""
    chosen = pairs.student & ~pairs.question & ~(pairs.gap > 0) & ~pairs.instant
    rows = pairs.rows.select("concepts", "correct", before=pl.col("concepts").shift(), agree=pairs.same("correct"))
    counts = rows.filter(chosen).group_by("before", "concepts").agg(pl.len(), pl.mean("correct", "agree"))
    rate = pl.col("correct")
    by_chance = (rate**2 + (1 - rate) ** 2) ** pl.col("len")
    yield from map(list, counts.filter(pl.col("agree") >= 0.98, by_chance < 1e-7).select("before", "concepts").rows())
