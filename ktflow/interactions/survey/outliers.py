"""Finds the accounts that are no single student: bots, test accounts, and ids that guests share."""

import numpy as np
import polars as pl

from ktflow.interactions.neighbours import Neighbours

QUICK_SECONDS = 2.0
MIN_GAPS = 30  # to judge a pace
MIN_ANSWERS = 200  # to count as too many
# (share of all answers, times the length of a long history): an account that passes both of a pair is too large.
TOO_LARGE = ((0.02, 15), (0.05, 10), (0.2, 4))


def activity(table: pl.DataFrame) -> pl.DataFrame:
    """Each student's `answers`, their `gaps` between different times, and how many of those are `quick`."""
    pairs = Neighbours(table)
    starts = np.flatnonzero(~pairs.student)
    gap = np.abs(pairs.gap) * 1000  # the table keeps milliseconds
    counted = {"answers": np.ones(len(table), bool), "gaps": gap > 0, "quick": (gap > 0) & (gap < QUICK_SECONDS)}
    sums = {name: np.add.reduceat(rows, starts, dtype=np.int64) for name, rows in counted.items()}
    return pl.DataFrame({"student": table["student"].gather(starts), **sums})


def outlying_students(students: pl.DataFrame) -> dict[str, str]:
    """From every student's `activity`: each such account, and why."""
    answers, gaps, quick = (students[name].to_numpy() for name in ("answers", "gaps", "quick"))
    reasons = {}
    fast = (gaps >= MIN_GAPS) & (quick > 0.8 * gaps)
    # If many are that fast, it is the platform that writes its rows so.
    if fast.sum() <= max(len(students) / 10, 1) and quick[~fast].sum() < gaps[~fast].sum() / 2:
        for index in np.flatnonzero(fast):
            share = quick[index] / gaps[index]
            reasons[index] = f"{share:.0%} of its answers came under {QUICK_SECONDS:g} seconds after the one before"
    for index in np.flatnonzero((answers >= max(MIN_ANSWERS, TOO_LARGE[0][0] * answers.sum())) & (len(students) > 3)):
        share, long = answers[index] / answers.sum(), np.quantile(np.delete(answers, index), 0.9, method="lower")
        if any(share >= least and answers[index] >= times * long for least, times in TOO_LARGE):
            reasons[index] = f"{answers[index]:,} answers, {share:.0%} of all, where nine in ten have at most {long:,}"
    return {students["student"][int(index)]: reasons[index] for index in sorted(reasons, key=lambda i: -answers[i])}
