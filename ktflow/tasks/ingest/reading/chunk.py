"""What every reader yields: a bounded run of rows, all text, under one header."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions import limits
from ktflow.interactions.account import FILE, LINE
from ktflow.interactions.table import Roles
from ktflow.tasks.ingest.layout import Column

CHUNK_CHARACTERS = 8 * 2**20
CHUNK_CELLS = 1_500_000
TITLE_ROWS = 50  # how far down a header is looked for
SURE_HEADER = 3  # known column names in a row that end the search
OUTCOME = r"(?i)^\s*([01]([.,]0+)?|true|false|(in)?correct|right|wrong)\s*$"

# How many of a row's cells are names of known columns.
HeaderScore = Callable[[Sequence[str]], int]


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    decimal_comma: bool = False  # how to read 1,234 where nothing else tells
    format: str | None = None  # set where the container itself tells
    roles: Roles | None = None  # set for an interactions table, like the next
    categories: tuple[str, ...] = ()
    note: str = ""  # for the account: what the reader has done to the cells

    @property
    def columns(self) -> list[Column]:
        return [Column(name.strip(), str(slot)) for slot, name in enumerate(self.names)]


@dataclass(frozen=True)
class Chunk:
    header: Header
    cells: pl.DataFrame  # columns "0", "1", ... as the header's, then FILE and LINE
    file: str  # the first, if it holds several


def header_row(rows: Sequence[Sequence[str]], score: HeaderScore) -> int:
    """The first row with the most known names. Where those tell little, a row as short as a title is passed over."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = median([count for count in filled if count] or [0])

    def rank(index: int) -> tuple[int, bool, int]:
        known = min(score(rows[index]), SURE_HEADER)
        if known == 1:  # `correct` is also an outcome
            known = score([cell for cell in rows[index] if cell.lower() != "correct"])
        return known if known > 1 else 0, 2 * filled[index] > usual, known

    return max(range(len(rows)), key=rank)


def make_chunk(header: Header, cells: pl.DataFrame, file: str, lines: Sequence[int]) -> Chunk:
    check_width(len(header.names), file)
    cells.columns = slots(cells.width)
    numbers = pl.Series(LINE, lines, pl.Int64)
    return Chunk(header, cells.with_columns(numbers).with_columns(pl.lit(file).alias(FILE)), file)


def chunk_of_rows(header: Header, rows: Sequence[Sequence[str | None]], file: str, lines: Sequence[int]) -> Chunk:
    schema = dict.fromkeys(slots(len(header.names)), pl.String)
    return make_chunk(header, pl.DataFrame(rows, schema, orient="row"), file, lines)


def slots(width: int) -> list[str]:
    return [str(index) for index in range(width)]


def check_width(columns: int, file: str) -> None:
    if columns > limits.COLUMNS:
        raise UserError(f"{file} has {columns:,} columns, and the limit is {limits.COLUMNS:,}. Export fewer.")
