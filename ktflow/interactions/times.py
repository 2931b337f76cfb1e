"""Reads a column of times. Whether 01/02 is in January is settled by the whole log, so both readings are kept."""

from dataclasses import dataclass, field

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions import cells
from ktflow.interactions.options import DateOrder, setting

TIME = pl.Datetime("us")
ORDERS: tuple[DateOrder, ...] = ("month-first", "day-first")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SPELLING = (
    r"(?ix) ^ (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    r"(?<first>[0-9]{1,4}|[a-z]{3,9}) [-/.\s]+ (?<second>[0-9]{1,2}|[a-z]{3,9}) [-/.,\s]+ (?<third>[0-9]{4}|[0-9]{1,2})"
    r"(?: [T\s,]+ (?<hour>[0-9]{1,2}) : (?<minute>[0-9]{2}) (?: : (?<seconds>[0-9]{2}(?:[.,][0-9]+)?) )?"
    r"    \s* (?<half>[ap]m)? \s* (?:Z|UTC|GMT)?"
    r"    (?: (?<sign>[+-]) (?<zone_hours>[0-9]{1,2}) :? (?<zone_minutes>[0-9]{2})? )? )? $"
)
_ISO = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.fZ", "%Y-%m-%dT%H:%M:%S%.f%:z")
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:T?([0-2]\d)([0-5]\d)([0-5]\d)Z?)?$"
_SPREADSHEET_DAYS = (30_000, 60_000)  # 1982 to 2064, counted from 1900
_SPREADSHEET_DAY_OF_1970 = 25_569


@dataclass
class TimeReader:
    given: DateOrder | None
    ruled_out: dict[DateOrder, str] = field(default_factory=dict)  # order -> a date that cannot be read so
    ambiguous: str | None = None  # a date that can be read both ways

    def read(self, rows: pl.DataFrame, text: pl.Series) -> dict[DateOrder, pl.Series]:
        """The times as UTC, in each order of day and month."""
        if text.dtype in (pl.Datetime, pl.Date):
            return dict.fromkeys(ORDERS, text.cast(TIME))  # a zoned time becomes UTC
        cells.refuse_rounded(rows, text, "times")
        text = cells.with_values(text)
        if (plain := _plain_times(rows, text)) is not None:
            return dict.fromkeys(ORDERS, plain)
        readings = _spelt_times(text)
        fix = f"Write dates like 2024-01-31 14:05:00, or leave the column out with {setting('ignore', 'COLUMN')}."
        failed = {order: readings[order].is_null() & text.is_not_null() for order in ORDERS}
        cells.refuse(rows, text, failed[ORDERS[0]] & failed[ORDERS[1]], "Among the times, these are not dates", fix)
        if self.given:
            fix = f"Mend them, or change {setting('dates')}."
            cells.refuse(rows, text, failed[self.given], f"These are not {self.given} dates", fix)
        for order in ORDERS:
            if failed[order].any():
                self.ruled_out.setdefault(order, cells.example(rows, text, failed[order]))
        if self.ambiguous is None and (differ := readings[ORDERS[0]] != readings[ORDERS[1]]).any():
            self.ambiguous = cells.example(rows, text, differ)
        return readings

    def settle(self, month_first: bool = False) -> DateOrder:
        """The order that the whole log uses. `month_first` is the format's custom for dates with slashes."""
        possible = [order for order in ORDERS if order not in self.ruled_out]
        if not possible:
            raise UserError(
                f"The log mixes day-first dates, {self.ruled_out['month-first']}, with month-first ones,"
                f" {self.ruled_out['day-first']}.\nExport them all one way, best as 2024-01-31 14:05:00."
            )
        if self.given or len(possible) == 1 or self.ambiguous is None:
            return self.given or possible[0]
        if month_first and "/" in self.ambiguous.split()[0]:
            return "month-first"
        raise UserError(
            f"No date in the log tells whether {self.ambiguous} has the day or the month first.\n"
            f"Say which with --dates day-first or {setting('dates', 'month-first')}."
        )


def may_be_durations(text: pl.Series) -> bool:
    """Whether these are numbers too small to be dates."""
    text = cells.with_values(text).drop_nulls()
    number = cells.numbers(text, decimal_comma=False).drop_nulls()
    small = (number.abs() < 1e7).all() and not number.is_between(*_SPREADSHEET_DAYS).all()
    return small and 2 * len(number) > len(text)


def _plain_times(rows: pl.DataFrame, text: pl.Series) -> pl.Series | None:
    """The quick cases: all numbers, or all in one ISO spelling."""
    sample = text.drop_nulls().head(100).cast(pl.String)
    if sample.str.contains(_COMPACT).all() and text.cast(pl.String).str.contains(_COMPACT).all():
        iso = text.cast(pl.String).str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6").str.replace("::", "00:00:00")
        times = iso.str.to_datetime(_ISO[0], time_unit="us", strict=False)
        return times if times.null_count() == text.null_count() else None
    if sample.str.contains(r"^\d{4}-").all():
        for spelling in _ISO:
            if sample.str.to_datetime(spelling, strict=False).null_count() == 0:
                times = text.str.to_datetime(spelling, time_unit="us", strict=False, cache=False).cast(TIME)
                whole = times.null_count() == text.null_count() and (times.dt.year() >= 1000).all()
                return times if whole else None
        return None
    number = cells.numbers(text, decimal_comma=False)
    if text.dtype == pl.String and 2 * number.count() < text.count():
        return None
    fix = f"Mend them, or leave the column out with {setting('ignore', 'COLUMN')}."
    unreadable = (number.is_null() & text.is_not_null()) | ~number.is_between(-1e9, 1e19)
    cells.refuse(rows, text, unreadable, "Among epoch times, these are not times", fix)
    return _from_numbers(number)


def _from_numbers(number: pl.Series) -> pl.Series:
    value = pl.lit(number)
    if number.is_between(*_SPREADSHEET_DAYS).all():
        microseconds = ((value - _SPREADSHEET_DAY_OF_1970) * 86_400_000).round() * 1000
    else:
        # The units cannot be confused: 1e11 seconds is the year 5138, and 1e11 milliseconds is 1973.
        size = value.abs()
        scale = pl.when(size < 1e11).then(1e6).when(size < 1e14).then(1e3).when(size < 1e17).then(1.0).otherwise(1e-3)
        microseconds = (value * scale).round()
    return pl.select(microseconds.cast(pl.Int64).cast(TIME)).to_series()


def _spelt_times(text: pl.Series) -> dict[DateOrder, pl.Series]:
    parts = text.str.extract_groups(_SPELLING).struct.unnest()
    first, second, third = pl.col("first"), pl.col("second"), pl.col("third")
    year_first = first.str.contains(r"^\d{4}$")
    short_year = pl.when(third < "69").then("20" + third).otherwise("19" + third)
    year = pl.when(year_first).then(first).when(third.str.len_bytes() == 2).then(short_year)
    year = year.when(third.str.len_bytes() == 4).then(third)
    times = {}
    for order in ORDERS:
        leads = _is_word(first) | (~_is_word(second) & pl.lit(order == "month-first"))
        month = pl.when(leads & ~year_first).then(first).otherwise(second)
        month = month.str.to_lowercase().str.head(3).replace(_MONTHS, [str(number) for number in range(1, 13)])
        day = pl.when(year_first).then(third).when(leads).then(second).otherwise(first)
        date = (year + "-" + month + "-" + day).str.to_date("%Y-%m-%d", strict=False)
        times[order] = parts.select(date.cast(TIME) + _time_of_day()).to_series()
    return times


def _is_word(part: pl.Expr) -> pl.Expr:
    return part.str.contains("^[A-Za-z]")


def _time_of_day() -> pl.Expr:
    hour, minute, seconds, zone_hours, zone_minutes = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "seconds", "zone_hours", "zone_minutes")
    )
    half = pl.col("half").str.to_lowercase()
    valid = (hour < 24) & (minute < 60) & (seconds < 61)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    zone = (60 * zone_hours + zone_minutes) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    microseconds = ((60 * (60 * hour + minute - zone) + seconds) * 1e6).round()
    return pl.when(valid).then(microseconds.cast(pl.Int64).cast(pl.Duration("us")))
