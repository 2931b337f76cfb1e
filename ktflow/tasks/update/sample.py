"""Chooses what an update learns from, so that it takes a bounded time however long the log is."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from ktflow.interactions.dates import MOMENT, sampled_dates, start_of_newest
from ktflow.interactions.table import look_up_students, read_parts
from ktflow.kt_models.base.corpus import Array
from ktflow.system.frames import compacted, scan_parquet

RECENT_SHARE = 1 / 3  # of a log with dates
CONTEXT = 30  # answers before a student's recent ones that are tuned on too, so that the network has a history
HISTORY_ROWS = 4  # that may be featurized for each row that is tuned on


@dataclass(frozen=True)
class Sample:
    """Whole histories. All of them go into the statistics. The arrays have an entry for each row."""

    table: pl.DataFrame
    hash: Array  # of the student
    featurized: Array  # the histories that end in rows to tune on
    tuned: Array
    weight: Array  # in the offsets: 0 unless recent. With dates, it falls from 1 for the newest answer to a half
    dated: bool


def draw_sample(table: Path, students: pl.DataFrame, sample_rows: int, tuned_rows: int) -> Sample:
    """`students` are rows of the split, with how many of their answers were in the `snapshot`, and were `learnt`.

    Recent answers are the newest by date or, in a log without dates, those that the network has not learnt from.
    """
    own = scan_parquet(table).filter(pl.col("student").is_in(students["student"].implode()))
    dates = sampled_dates(own)
    if dates is None:
        students = students.with_columns(recent=(pl.col("interactions").cast(pl.Int64) - pl.col("learnt")).clip(0))
        urgent = pl.col("interactions") > pl.col("snapshot")
    else:
        start = start_of_newest(dates, min(RECENT_SHARE, tuned_rows / int(students["interactions"].sum())))
        counts = own.group_by("student").agg(recent=(pl.col("time") >= start).sum()).collect(engine="streaming")
        students, urgent = students.join(counts, on="student"), pl.col("recent") > 0

    def within(rows: pl.Expr, limit: int) -> pl.Expr:
        return rows.cast(pl.Int64).cum_sum() - rows < limit

    length, has_recent = pl.col("interactions"), pl.col("recent") > 0
    students = students.sort(~has_recent, ~urgent, "hash", "student").filter(within(length, sample_rows))
    ending = pl.min_horizontal(length, pl.col("recent") + CONTEXT)
    chosen = has_recent & within(length, HISTORY_ROWS * tuned_rows) & within(ending, tuned_rows)
    students = students.with_columns(featurized=chosen)
    rows = pl.concat(map(compacted, read_parts(table, students["student"])))

    def of_student(name: str) -> Array:
        return look_up_students(rows, dict(students.select("student", name).iter_rows())).to_numpy()

    featurized, first_recent, position = of_student("featurized"), of_student("learnt"), rows["position"].to_numpy()
    weight = (position >= first_recent).astype(np.float64)
    if dates is not None:
        moment = rows.select(MOMENT).to_series()
        recent = (moment >= start).fill_null(False)
        first_recent = rows.select("student", old=~recent).select(pl.sum("old").over("student"))["old"].to_numpy()
        age = moment.rank(descending=True).fill_null(0).to_numpy() / max(int(recent.sum()), 1)
        weight = np.where(recent.to_numpy(), 0.5**age, 0)
    tuned = featurized & (position + CONTEXT >= first_recent)
    return Sample(rows, of_student("hash"), featurized, tuned, weight, dates is not None)
