"""Decides how finely a log's times tell answers apart, and whether the file orders the rest truly."""

from dataclasses import replace

import numpy as np
import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.bundles import scattered
from ktflow.interactions.conventions import INSTANT, Conventions
from ktflow.interactions.neighbours import Neighbours, runs
from ktflow.interactions.options import setting
from ktflow.interactions.order import ENOUGH


def find_clock(pairs: Neighbours, conventions: Conventions) -> Conventions:
    """Adds how finely the times tell events apart."""
    times, gap = pairs.microseconds[~np.isnan(pairs.microseconds)], np.abs(pairs.gap[pairs.student])
    if len(times) and np.abs(times).max() < 1e14:  # no dates: a count of steps, or of days since the start
        return conventions
    if "order" in pairs.keys and len(gap) >= 5 * ENOUGH and (gap < INSTANT).mean() > 0.999:
        return conventions  # whole histories in an instant: these are the times of an import
    rounded = not len(times) or (np.unique(times) % 60e6 == 0).mean() > 0.2
    split_by_rounding = max(ENOUGH, 5 * ((gap > 1) & (gap <= 3)).sum()) <= (gap == 1).sum() < (gap == 0).sum()
    instant = 1.5 if split_by_rounding else INSTANT
    return replace(conventions, exact_times="with seconds" if rounded else "all", instant=instant)


def find_ties(pairs: Neighbours, conventions: Conventions, has_questions: bool) -> Conventions:
    """Ties are taken as unknown if the file's order among them cannot be the real one. `pairs` have a row an answer."""
    open_ties = pairs.tied & ~pairs.instant & ~pairs.bundled
    cause = _false_order(pairs, open_ties, has_questions)
    if cause and not pairs.keys:
        raise UserError(
            f"Only the file orders these answers, and {cause}. A model would learn that, and fail in service.\n"
            f"Export the log with its times, or name its order with {setting('map', 'order=COLUMN')}. If the rows are"
            f" right as they stand, add {setting('ties', 'oldest-first')}."
        )
    return replace(conventions, ties="unknown" if cause else "by the file")


def _false_order(pairs: Neighbours, tied: np.ndarray, has_questions: bool) -> str | None:
    if tied.sum() < 5 * ENOUGH:
        return None
    if scattered(pairs, tied).sum() > tied.sum() / 2:
        return "it is sorted by something else"
    if pairs.keys and any(_is_sorted_by(name, pairs, tied) for name in ("question", "concepts")):
        return "it is sorted by question or concept"
    (_, up), (down, _) = pairs.outcome_pairs(tied)
    if up + down >= 5 * ENOUGH and min(up, down) < 0.02 * (up + down):
        return "each student's rows are sorted by their outcome"
    if not has_questions:
        agree = [pairs.correct == np.roll(pairs.correct, lag) for lag in (1, 4)]
        far = np.logical_and.reduce([np.roll(tied, lag) for lag in range(4)]) & ~pairs.question
        if far.sum() >= 25 * ENOUGH and (~agree[0][far]).sum() < 0.7 * (~agree[1][far]).sum():
            return "neighbouring rows on different concepts agree so often that many must be one answer"
    rows = pairs.rows.select("question", "correct", student=runs(tied))
    tries = Neighbours(rows.sort("student", "question", maintain_order=True))
    spoilt, right_again = tries.outcome_pairs(tries.question)[1]
    if spoilt >= 2 * ENOUGH and right_again / (spoilt + right_again) < pairs.correct.mean() / 2:
        return "right answers are followed by misses of the same question so often that the tries must be shuffled"
    return None


def _is_sorted_by(name: str, pairs: Neighbours, tied: np.ndarray) -> bool:
    """A worksheet's ids rise too, but one by one. A course's concepts rise too, but from day to day as well."""
    ids = pl.col(name)
    for key in (ids, pl.struct(ids.str.len_chars().alias("length"), ids)):  # as text, and as numbers
        step = pairs.change(pairs.rows.select(key.rank("dense")).to_series().to_numpy())
        within, between = step[tied & (step != 0)], step[pairs.student & ~pairs.tied]
        if len(within) >= 5 * ENOUGH:
            way = np.sign(np.median(within))
            skips = name == "concepts" or (np.abs(within) > 1).mean() > 0.5
            if (within * way > 0).mean() > 0.98 and (between * way < 0).sum() >= len(between) / 2 and skips:
                return True
    return False
