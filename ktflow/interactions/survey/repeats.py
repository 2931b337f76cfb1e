"""Decides which repeated rows of a log are copies."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from ktflow.interactions.answers import LogFacts
from ktflow.interactions.conventions import Conventions
from ktflow.interactions.fields import ORDER_KEYS
from ktflow.interactions.neighbours import Neighbours, anywhere_in_run
from ktflow.interactions.order import ENOUGH
from ktflow.interactions.repeats import first_rows, one_moment, repeated_runs

# Seconds within which a client may send an answer again. After a late one, a person may well have answered again.
WINDOWS, LATE_WINDOWS = (0.0, 1.0, 2.0, 5.0, 10.0), (30.0, 60.0, 120.0)
RARE = 0.005  # of the rows: less than this is an accident, and no habit of the export


def find_repeats(pairs: Neighbours, conventions: Conventions, log: LogFacts, keep: bool | None) -> Conventions:
    """Adds what a sample of ordered rows shows. `keep` is the user's word on repeats, if they gave one."""
    has_questions = log.has_questions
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
        conventions = replace(conventions, repeats_in_runs=_repeats_in_runs(pairs))
        first = first_rows(pairs, conventions, has_questions)
        answers = pairs.rows.filter(first == np.arange(len(first)))
        if answer_id := _answer_id(answers, log.extras):
            conventions = replace(conventions, answer_id=log.extras[answer_id])
            answers = answers.filter(pl.col(answer_id).is_first_distinct() | pl.col(answer_id).is_null())
        window, tries = _repeat_window(answers)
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


def _answer_id(answers: pl.DataFrame, columns: Iterable[str]) -> str | None:
    """A column whose values recur only as one student's same answer, right or wrong, to one question."""
    least = max(ENOUGH, RARE * len(answers))
    for column in columns:
        values = answers[column].drop_nulls()
        if len(values) / 10 <= (distinct := values.n_unique()) <= len(values) - least:
            rows = answers.select("student", "question", "correct", column).drop_nulls(column)
            again = rows["correct"].filter(~values.is_first_distinct()).to_numpy()
            if rows.n_unique() - distinct < len(again) / 100 and min(again.sum(), (1 - again).sum()) >= ENOUGH / 4:
                return column
    return None


def _repeats_in_runs(pairs: Neighbours) -> bool:
    """A quiz that is really taken again has the same questions too, but often other outcomes."""
    index, varied = np.arange(len(pairs.rows)), anywhere_in_run(pairs.one_time, pairs.one_time & ~pairs.question)
    if not varied.any() or (asked := varied & (repeated_runs(pairs, "question") != index)).sum() < RARE * len(index):
        return False
    same = varied & (repeated_runs(pairs, "question", "correct") != index)
    return bool(same.sum() >= 0.9 * asked.sum() and (same & (pairs.correct == 0)).sum() >= ENOUGH / 2)


def _repeat_window(rows: pl.DataFrame) -> tuple[float | None, int]:
    """The seconds within which repeats are copies, and how many real tries come that soon."""
    timed = "time" in rows
    pairs = Neighbours(rows.sort("student", "question", maintain_order=True) if timed else rows)
    gap = np.abs(pairs.gap) if timed else np.zeros(len(rows))
    window = (_late_window(pairs, gap) if timed else None) or _window(pairs, gap)
    (_, mended), (spoilt, _) = pairs.outcome_pairs(pairs.question & (gap <= (-1 if window is None else window)))
    return window, int(mended + spoilt)


def _window(pairs: Neighbours, gap: np.ndarray) -> float | None:
    """Copies repeat right and wrong answers alike, and never differ. Further tries follow misses, and often differ."""
    window, right = None, pairs.correct
    for low, high in pairwise((-1.0, *WINDOWS, 60.0)):
        if high == 60 and (window is None or (gap % 60 > 0).any()):
            break  # only in a log kept in minutes is a prompt copy a minute late
        (missed_again, _), (spoilt, right_again) = pairs.outcome_pairs(pairs.question & (gap > low) & (gap <= high))
        if right_again + spoilt < max(ENOUGH / 2, RARE * right.sum()):
            continue
        never_differ = spoilt / (right_again + spoilt) < (1 - right.mean()) / 5
        if not never_differ or not _as_often(missed_again, right_again, right.mean()):
            break
        window = high
    return window


def _late_window(pairs: Neighbours, gap: np.ndarray) -> float | None:
    """People slip more often than once in thirty. Only first tries count: later ones mix with the copies of misses."""
    window, second = None, pairs.question & ~np.roll(pairs.question, 1) & (gap > WINDOWS[-1])
    for low, high in pairwise((WINDOWS[-1], *LATE_WINDOWS)):
        (missed_again, _), (spoilt, right_again) = pairs.outcome_pairs(second & (gap <= high))
        sure = right_again >= max(5 * ENOUGH, 30 * spoilt, 4 * RARE * pairs.correct.sum())
        slips, added = pairs.outcome_pairs(second & (gap > low) & (gap <= high))[1]
        if sure and added > 5 * slips and _as_often(missed_again, right_again, pairs.correct.mean()):
            window = high
    return window


def _as_often(missed_again: int, right_again: int, share_right: float) -> bool:
    return 2 * missed_again * share_right >= right_again * (1 - share_right)


def _concept_pairs(pairs: Neighbours) -> Iterator[list[str]]:
    """Neighbouring concepts whose outcomes agree too well for two answers."""
    chosen = pairs.student & ~pairs.question & ~(pairs.gap > 0) & ~pairs.instant
    rows = pairs.rows.select("concepts", "correct", before=pl.col("concepts").shift(), agree=pairs.same("correct"))
    counts = rows.filter(chosen).group_by("before", "concepts").agg(pl.len(), pl.mean("correct", "agree"))
    rate = pl.col("correct")
    by_chance = (rate**2 + (1 - rate) ** 2) ** pl.col("len")
    yield from map(list, counts.filter(pl.col("agree") >= 0.98, by_chance < 1e-7).select("before", "concepts").rows())
