"""Answers handed in together, or in no known order, become a bundle, so that none is predicted from another."""

from dataclasses import replace

import numpy as np
import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.account import Account, tally
from ktflow.interactions.conventions import INSTANT, Conventions
from ktflow.interactions.neighbours import Neighbours, anywhere_in_run, runs
from ktflow.interactions.options import setting
from ktflow.interactions.order import ENOUGH, in_file_order

TOGETHER = "handed in together with the answer before, so not predicted from it"
UNORDERED = "in no known order with the answer before, so not predicted from it"


def with_bundles(pairs: Neighbours, conventions: Conventions, has_questions: bool, account: Account) -> pl.DataFrame:
    """Adds to the bundles that the log names. `pairs` have a row an answer."""
    rows, tied = pairs.rows, pairs.tied & pairs.placed
    together = pairs.instant & (conventions.ties != "ordered")
    # Without questions, rows under one order id may still be one answer.
    unordered = tied & (conventions.ties == "unknown" or (not has_questions and "order" in pairs.keys))
    if conventions.ties == "by the file" and (tied & ~together).any():
        unordered |= _scattered(pairs, tied)
    if conventions.tries_look_like_copies:
        # Equal tries were merged with the copies, so those that are left differ, and would give each other away.
        unordered |= pairs.question | (pairs.gap == 0)
    if not (together | unordered).any():
        return rows
    given = rows["bundle"] if "bundle" in rows else pl.repeat(None, len(rows), dtype=pl.String, eager=True)
    named = pairs.same("bundle") & given.is_not_null().to_numpy() if "bundle" in rows else np.zeros(len(rows), bool)
    tally(account.noted, TOGETHER, rows, pl.Series(together & ~named))
    tally(account.noted, UNORDERED, rows, pl.Series(unordered & ~together & ~named))
    continues = named | together | unordered
    if not (new := anywhere_in_run(continues, continues & ~named)).any():
        return rows
    start = np.flatnonzero(~continues)[runs(continues)] - np.flatnonzero(~pairs.student)[runs(pairs.student)]
    return rows.with_columns(bundle=("from " + pl.Series(start).cast(pl.String)).zip_with(pl.Series(new), given))


def _scattered(pairs: Neighbours, tied: np.ndarray) -> np.ndarray:
    """The ties that others of the student's rows interrupt in the file, which is then sorted by something else."""
    apart = np.abs(pairs.change(np.argsort(in_file_order(pairs)))) > 1
    return tied & anywhere_in_run(tied, tied & apart)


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
    cause = _false_order(pairs, pairs.tied & ~pairs.instant, has_questions)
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
    if _scattered(pairs, tied).sum() > tied.sum() / 2:
        return "it is sorted by something else"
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
