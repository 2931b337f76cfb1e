"""CSV and its kin. Arrow parses blocks with a row a line; Python's `csv` takes the rest, and names what is wrong."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import polars as pl
import pyarrow as pa
import pyarrow.csv as arrow_csv

from ktflow.errors import UserError
from ktflow.interactions import limits
from ktflow.tasks.ingest.reading import chunk
from ktflow.tasks.ingest.reading.chunk import Chunk, Header, HeaderScore
from ktflow.tasks.ingest.reading.text import Text

SEPARATORS = ",\t;|"
_QUOTED = '^"([^"]|"")*"$'
# A quoted cell that holds a tab, or goes on in the next line.
_QUOTED_BREAK = re.compile(r'(^|\t)"([^"\t]|"")*(\t([^"]|"")*"(\t|$)|$)')


@dataclass(frozen=True)
class Dialect:
    header: Header
    separator: str
    header_line: int  # from 1
    score: int


def find_dialect(lines: Sequence[str], score: HeaderScore) -> Dialect | None:
    """The line and the separator that give the most known column names. None if the lines are blank."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS + 1))
    dialects = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        splits = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for mark in SEPARATORS}
        separator = max(splits, key=lambda mark: (score(splits[mark]), len(splits[mark])))
        names = tuple(name.strip() for name in splits[separator])
        dialects.append(Dialect(Header(names, decimal_comma=separator == ";"), separator, number, score(names)))
        if dialects[-1].score >= chunk.SURE_HEADER:
            return dialects[-1]
    return dialects[chunk.header_row([one.header.names for one in dialects], score)] if dialects else None


def read_delimited(text: Text, dialect: Dialect) -> Iterator[Chunk]:
    chunk.check_width(len(dialect.header.names), text.name)
    while text.lines_read < dialect.header_line:
        text.line()
    block = text.block(chunk.CHUNK_CHARACTERS)
    if not block:
        yield chunk.chunk_of_rows(dialect.header, [], text.name, [])
    while block:
        lines = range(text.lines_read - block.count("\n") + 1, text.lines_read + 1)
        cells = parse_lines(block.encode(), dialect)
        if cells is None:
            text.put_back(block)
            yield _parse_rows(text, dialect, lines[-1])
        else:
            yield chunk.make_chunk(dialect.header, cells, text.name, lines)
        block = text.block(chunk.CHUNK_CHARACTERS)


def parse_lines(block: bytes, dialect: Dialect) -> pl.DataFrame | None:
    """None unless every line is one whole row."""
    names, separator = chunk.slots(len(dialect.header.names)), dialect.separator
    if f'{separator} "'.encode() in block and separator != "\t":
        return None
    # A quote left open would swallow this last row, and so be noticed.
    block += separator.encode() * (len(names) - 1) + b"\n"
    with suppress(pa.ArrowInvalid):
        table = arrow_csv.read_csv(
            pa.BufferReader(block),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            # Tab-separated exports leave quotes in their text unescaped.
            arrow_csv.ParseOptions(delimiter=separator, quote_char=separator != "\t" and '"', ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        if table.num_rows == block.count(b"\n"):
            cells = pl.DataFrame(table).head(-1)
            return cells.select(_unquoted(pl.all())) if separator == "\t" and b'"' in block else cells
    return None


def _unquoted(cell: pl.Expr) -> pl.Expr:
    inner = cell.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
    return pl.when(cell.str.contains(_QUOTED)).then(inner).otherwise(cell)


def _parse_rows(text: Text, dialect: Dialect, last_line: int) -> Chunk:
    """Reads to the end of the row that `last_line` is in."""
    names = dialect.header.names
    named = max((index + 1 for index, name in enumerate(names) if name), default=0)
    rows, lines = [], []
    while text.lines_read < last_line:
        line = text.lines_read + 1
        try:
            row = _next_row(text, dialect.separator, named)
        except csv.Error as error:
            raise UserError(
                f"{text.name}, line {line}: a quoted cell does not end where it should ({error})."
                ' Close the quote, and double any " inside it.'
            ) from None
        if len(row) != len(names):
            surplus = "".join(row[len(names) :]).strip()
            if surplus or (len(row) < named and "".join(row).strip()):
                raise UserError(
                    f"{text.name}, line {line} has {len(row)} cells, but the header has {len(names)}:"
                    f" {dialect.separator.join(row)[:200]!r}\n"
                    f"Mend or remove that line. A cell that holds {dialect.separator!r} must be in double quotes."
                )
            row = (row + [""] * len(names))[: len(names)]
        rows.append(row)
        lines.append(line)
    return chunk.chunk_of_rows(dialect.header, rows, text.name, lines)


def _next_row(text: Text, separator: str, width: int) -> list[str]:
    line = text.line()
    if separator == "\t":
        # As in `parse_lines`: if the tabs alone give a whole row, a stray quote is just text.
        row = line.removesuffix("\n").split("\t")
        if len(row) >= width and not "".join(row[width:]).strip() and not _QUOTED_BREAK.search(line):
            return [cell[1:-1].replace('""', '"') if re.match(_QUOTED, cell) else cell for cell in row]
    return next(csv.reader(chain([line], text), delimiter=separator, skipinitialspace=True, strict=True))
