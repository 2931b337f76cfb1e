"""Do the new answers' times fit the log's?"""

from datetime import UTC, datetime, timedelta

import polars as pl

from ktflow.interactions.dates import start_of_newest
from ktflow.system.frames import count_rows
from ktflow.tasks.guard.change import MIN_ANSWERS, Change

STRAY_SHARE = 0.05  # of the new answers: a few devices have wrong clocks
TIME_ZONES = timedelta(days=1)
LONGEST_BREAK = timedelta(days=5 * 365)


def out_of_range(change: Change) -> str | None:
    if "time" not in change.new or "time" not in change.old.collect_schema():
        return None
    dates = change.dates if change.dates is not None else _all_times(change)
    if dates.is_empty():
        return None
    first, last = start_of_newest(dates, 0.999), start_of_newest(dates, 0.001)
    time, now = change.new["time"].drop_nulls(), datetime.now(UTC).replace(tzinfo=None) + TIME_ZONES
    faults = {
        "lie in the future": (time > now) & (last <= now),
        "lie years from the rest of the log": (time < first - LONGEST_BREAK) | (time > last + LONGEST_BREAK),
    }
    for fault, stray in faults.items():
        if stray.sum() > max(STRAY_SHARE * len(time), 2):
            example = time.filter(stray).cast(pl.String)[0]
            return (
                f"The times of {stray.sum() / len(time):.0%} of the new answers {fault}, as {example} does, while the "
                f"log ran until {last:%Y-%m-%d}. They may be in another unit."
            )
    return None


def gone(change: Change) -> str | None:
    if change.dates is None or count_rows(change.old.drop_nulls("time")) < 0.9 * (change.kept + change.gone):
        return None
    missing = change.new["time"].null_count() if "time" in change.new else len(change.new)
    if missing >= max(MIN_ANSWERS, len(change.new) / 2):
        return f"The times are gone: {missing / len(change.new):.0%} of the new answers have none."
    return None


def _all_times(change: Change) -> pl.Series:
    """Of a log whose times are no dates: the first and the last."""
    ends = change.old.select(first=pl.min("time"), last=pl.max("time")).collect(engine="streaming")
    return pl.concat(ends.get_columns()).drop_nulls()
