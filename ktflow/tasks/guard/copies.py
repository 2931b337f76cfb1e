"""Was an export loaded twice? Ingestion merges the copies that it can tell, and the others pass for answers."""

from typing import Any

import polars as pl

from ktflow.interactions.account import Account
from ktflow.interactions.changes import IS_NEW
from ktflow.tasks.guard.change import MIN_ANSWERS, Change

UNUSUAL = 0.4  # a file that comes twice in one night makes half of the new rows copies
RUN = 4  # questions
SAME_OUTCOME = 0.98


def newly_merged(read: Account, last: dict[str, Any]) -> dict[str, Any]:
    """For the next run: the rows read, those merged, and the share that merged of those added since the last."""
    rows, merged = read.rows_read - read.rows_dropped, read.rows_merged
    added = rows - last.get("rows", 0)
    usual = last.get("merged_share", 0)
    share = (merged - last.get("merged", 0)) / added if added >= MIN_ANSWERS else usual
    return {"rows": rows, "merged": merged, "merged_share": share}


def merged_rows(now: dict[str, Any], last: dict[str, Any]) -> str | None:
    """Some exports always overlap, or give an answer several rows. So the last run's share is the measure."""
    usual = max(last["merged_share"], last["merged"] / last["rows"])
    if now["merged_share"] - usual > UNUSUAL * (1 - usual):
        return (
            f"An export seems to be loaded twice: of the {now['rows'] - last['rows']:,} rows that were added, "
            f"{now['merged'] - last['merged']:,} repeat others."
        )
    return None


def repeated_answers(change: Change) -> str | None:
    """Students do go through the same questions again, but not with all the same mistakes."""
    run = pl.struct("student", *(pl.col("question").shift(back).alias(str(back)) for back in range(RUN))).hash()
    pair = pl.struct("student", "question", "^time$").hash()  # copies may also be sorted in beside their originals
    for key in (run, pair):
        rows = change.histories.with_columns(key=key)
        rows = rows.select(IS_NEW, "correct", before=pl.col("correct").shift().over("key"))
        new, old = (_copied_share(rows.filter(pl.col(IS_NEW) == is_new)) for is_new in (True, False))
        if new - old > UNUSUAL / 2:
            return (
                f"An export seems to be loaded twice: {new:.0%} of the new answers repeat earlier ones of their "
                "student, with the same mistakes."
            )
    return None


def _copied_share(rows: pl.DataFrame) -> float:
    repeats = rows.drop_nulls("before")
    for outcome in (0, 1):
        same = repeats.filter(before=outcome)["correct"] == outcome
        if len(same) < MIN_ANSWERS / 3 or same.sum() < SAME_OUTCOME * len(same):
            return 0
    return len(repeats) / len(rows)
