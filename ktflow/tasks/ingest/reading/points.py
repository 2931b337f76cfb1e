"""Points beside a column of possible points are a share of those."""

from dataclasses import replace

import polars as pl

from ktflow.interactions import cells
from ktflow.interactions.options import setting
from ktflow.tasks.ingest.formats.generic import POSSIBLE_POINTS, USUAL
from ktflow.tasks.ingest.layout import Column, matching
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading.chunk import Chunk

_POINTS = ("*score*", "*point*", "*pts*", "*mark*", "*grade*", "*earned*", "*credit*")
_SHARES_ALREADY = ("*percent*", "*pct*", "*scaled*", "*normali*", "*ratio*", "*fraction*")


def counts_points(options: LogOptions) -> bool:
    """A pass mark above 1 cannot be a share, so it is compared with the points themselves."""
    return options.pass_mark is not None and options.pass_mark > 1


def with_shares(chunk: Chunk, options: LogOptions) -> Chunk:
    columns = chunk.header.columns
    free = [column for column in columns if column not in matching(columns, *options.ignore)]
    possible = matching(free, *POSSIBLE_POINTS)
    if not possible or counts_points(options):
        return chunk
    if "correct" in options.map:
        points = matching(free, options.map["correct"])
    else:
        found = USUAL["correct"]([column for column in free if column not in matching(free, *options.map.values())])
        points = list(found.columns) if found else []
    if not points or points[0] == possible[0] or not _holds_points(points[0]):
        return chunk
    earned, most = (cells.clean(chunk.cells, column.slot) for column in (points[0], possible[0]))
    share = shares(chunk.cells, earned, most, chunk.header.decimal_comma, possible[0].name)
    header = replace(chunk.header, note=f"{points[0].name} as a share of {possible[0].name}")
    return Chunk(header, chunk.cells.with_columns(share), chunk.file)


def shares(rows: pl.DataFrame, earned: pl.Series, most: pl.Series, decimal_comma: bool, source: str) -> pl.Series:
    """As text. Cells that are no points, such as `absent` or -1, stay for the rules on outcomes to judge."""
    points, possible = cells.numbers(earned, decimal_comma), cells.numbers(most, decimal_comma)
    scored = (points >= 0).fill_null(False)
    fix = f"Mend them, or give the least correct number of points with {setting('pass_mark', 'SCORE')}."
    cells.refuse(rows, earned, scored & possible.is_null(), f"{source} gives no possible points for these points", fix)
    cells.refuse(rows, earned, points > possible, f"These points are more than {source} says are possible", fix)
    # In exponent form, so that 0.125 is never taken for 125 with a mark between the thousands.
    share = ((points / possible).fill_nan(None).cast(pl.String) + "e0").str.replace(r"(e-\d+)e0$", "$1")
    return share.zip_with(scored, earned).alias(earned.name)


def _holds_points(column: Column) -> bool:
    return column.is_in(_POINTS) and not column.is_in(_SHARES_ALREADY)
