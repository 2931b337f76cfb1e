"""Answers handed in together, or in no known order, become a bundle, so that none is predicted from another."""

import numpy as np
import polars as pl

from ktflow.interactions.account import Account, tally
from ktflow.interactions.conventions import Conventions
from ktflow.interactions.neighbours import Neighbours, anywhere_in_run, runs
from ktflow.interactions.order import in_file_order

TOGETHER = "handed in together with the answer before, so not predicted from it"
UNORDERED = "in no known order with the answer before, so not predicted from it"


def with_bundles(pairs: Neighbours, conventions: Conventions, has_questions: bool, account: Account) -> pl.DataFrame:
    """Adds to the bundles that the log names. `pairs` have a row an answer."""
    rows, tied = pairs.rows, pairs.tied & pairs.placed
    together = pairs.instant & (conventions.ties != "ordered")
    # Without questions, rows under one order id may still be one answer.
    unordered = tied & (conventions.ties == "unknown" or (not has_questions and "order" in pairs.keys))
    if conventions.ties == "by the file" and (tied & ~together).any():
        unordered |= scattered(pairs, tied)
    if conventions.tries_look_like_copies:
        # Equal tries were merged with the copies, so those that are left differ, and would give each other away.
        unordered |= pairs.question | (pairs.gap == 0)
    if not (together | unordered).any():
        return rows
    given = rows["bundle"] if "bundle" in rows else pl.repeat(None, len(rows), dtype=pl.String, eager=True)
    named = pairs.bundled
    tally(account.noted, TOGETHER, rows, pl.Series(together & ~named))
    tally(account.noted, UNORDERED, rows, pl.Series(unordered & ~together & ~named))
    continues = named | together | unordered
    if not (new := anywhere_in_run(continues, continues & ~named)).any():
        return rows
    start = np.flatnonzero(~continues)[runs(continues)] - np.flatnonzero(~pairs.student)[runs(pairs.student)]
    return rows.with_columns(bundle=("from " + pl.Series(start).cast(pl.String)).zip_with(pl.Series(new), given))


def scattered(pairs: Neighbours, tied: np.ndarray) -> np.ndarray:
    """The ties that others of the student's rows interrupt in the file, which is then sorted by something else."""
    apart = np.abs(pairs.change(np.argsort(in_file_order(pairs)))) > 1
    return tied & anywhere_in_run(tied, tied & apart)
