"""Where a table's answers lie in the calendar."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from ktflow.errors import UserError
from ktflow.system.frames import count_rows

FIRST_DATE = datetime(1980, 1, 1)  # earlier times are counted from some event, such as a student's first answer
MAX_PERIODS = 1000
SAMPLED_TIMES = 1_000_000
# An answer's time, but never before that of the student's earlier ones, so that a cut leaves each history's start.
MOMENT = pl.col("time").cum_max().forward_fill().over("student")


def sampled_dates(table: pl.LazyFrame) -> pl.Series | None:
    """The sorted times of all answers, or of an even sample of them. None if most answers have no date."""
    if "time" not in table.collect_schema():
        return None
    every = count_rows(table) // SAMPLED_TIMES + 1
    times = table.select("time").gather_every(every).collect(engine="streaming").to_series()
    return times.drop_nulls().sort() if 2 * (times >= FIRST_DATE).sum() > len(times) else None


def start_of_newest(dates: pl.Series, share: float) -> datetime:
    """The time from which that share of the answers were given."""
    return dates[min(int(len(dates) * (1 - share)), len(dates) - 1)]


@dataclass(frozen=True)
class Periods:
    start: float  # the share of the answers before the first period
    count: int
    days: int | None = None  # of each period, in place of a count

    def starts(self, dates: pl.Series) -> list[datetime]:
        """Days run from midnight to midnight, UTC. A period without answers is left out."""
        later = dates.filter((dates > dates[0]) & (dates >= start_of_newest(dates, 1 - self.start)))
        if later.is_empty():
            raise UserError(f"All answers have one time, {dates[0]}, so there are no periods to replay.")
        if self.days:
            midnight, length = later.dt.truncate("1d")[0], timedelta(days=self.days)
            number = (later - midnight).dt.total_days() // self.days
            starts = [later[0], *(midnight + length * step for step in number.unique().sort()[1:])]
        else:
            count = min(self.count, len(later))
            starts = sorted({later[len(later) * step // count] for step in range(count)})
        if len(starts) > MAX_PERIODS:
            raise UserError(f"That makes {len(starts):,} periods, and the limit is {MAX_PERIODS:,}. Make them longer.")
        return starts
