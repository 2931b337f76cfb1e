"""The one reader: tells a file's container from its first bytes, and yields its rows in chunks of text."""

import io
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.account import FILE, LINE
from ktflow.interactions.options import setting
from ktflow.tasks.ingest.reading import archives, chunk, delimited, sequences, typed
from ktflow.tasks.ingest.reading.archives import Entry
from ktflow.tasks.ingest.reading.chunk import TITLE_ROWS, Chunk, Header, HeaderScore
from ktflow.tasks.ingest.reading.delimited import find_dialect, parse_lines
from ktflow.tasks.ingest.reading.text import Text


@dataclass
class Reader:
    score: HeaderScore
    encoding: str | None = None
    only_sequences: bool = False
    skipped: list[str] = field(default_factory=list)  # files of a folder or a zip that hold no log
    _student_numbers: Iterator[int] = field(default_factory=itertools.count)

    def read(self, source: Path, leave_out: Path | None = None) -> Iterator[Chunk]:
        return read_together(archives.open_entries(source, self.skipped, leave_out), self.score, self.read_entry)

    def read_whole(self, source: Path | Entry) -> tuple[Header, pl.DataFrame]:
        """For a table that is small beside a log."""
        chunks = list(self.read(source) if isinstance(source, Path) else self.read_entry(source))
        if not chunks:
            raise UserError(f"{source.name} is empty: it holds no header and no rows.")
        header = chunks[-1].header  # in JSON Lines, later rows can add columns
        if any(chunk.header.names != header.names[: len(chunk.header.names)] for chunk in chunks):
            raise UserError(f"{source.name} holds tables with different columns. Give just one of them.")
        return header, pl.concat([chunk.cells for chunk in chunks], how="diagonal")

    def read_entry(self, entry: Entry) -> Iterator[Chunk]:
        with archives.damage_reported(entry.name):
            if entry.head.startswith(typed.PARQUET):
                yield from typed.read_parquet(entry)
            elif entry.head.startswith(archives.ZIP):
                yield from typed.read_workbook(entry, self.score)
            else:
                yield from self._read_text(Text(entry, self.encoding), entry.alone)

    def _read_text(self, text: Text, alone: bool) -> Iterator[Chunk]:
        lines = list(itertools.islice(text, TITLE_ROWS))
        start = "".join(lines)
        text.put_back(start)
        if re.match(r"\s*\{", start):
            yield from typed.read_json_lines(text)
            return
        if re.match(r"\s*\[\s*\{", start):
            raise UserError(f"{text.name} is one JSON array. Export it as JSON Lines (an object a line) or as CSV.")
        dialect = delimited.find_dialect(lines, self.score)
        if dialect is None:
            self.skipped.append(text.name)
        elif self.only_sequences or (dialect.score == 0 and sequences.lines_a_student(lines)):
            yield from sequences.read_sequences(text, lines, self._student_numbers)
        elif dialect.score == 0 and "\0" in start:
            raise UserError(
                f"{text.name} is neither text, Parquet, xlsx, gzip nor zip. Export the log as CSV or, if it is text,"
                f" set {setting('encoding')}."
            )
        elif not alone and text.name.lower().endswith(".txt") and _is_prose(lines, dialect):
            self.skipped.append(text.name)
        else:
            yield from delimited.read_delimited(text, dialect)


def _is_prose(lines: list[str], dialect: delimited.Dialect) -> bool:
    separators = {line.count(dialect.separator) for line in lines if line.strip()}
    return dialect.score < 2 and (len(separators) > 1 or max(separators) < 2)


def read_together(
    entries: Iterator[Entry], score: HeaderScore, read_one: Callable[[Entry], Iterator[Chunk]]
) -> Iterator[Chunk]:
    """Gives what `read_one` would on each entry, but parses many small files with one header as one block."""
    pile: dict[str, bytes] = {}
    pile_header, pile_bytes = b"", 0
    for entry in entries:
        # ASCII reads the same in every encoding.
        fits = entry.is_whole and not entry.alone and entry.head.isascii()
        header = entry.head[: entry.head.find(b"\n") + 1] if fits else b""
        if pile and (header != pile_header or pile_bytes > chunk.CHUNK_CHARACTERS):
            yield from _read_pile(pile, pile_header, score, read_one)
            pile, pile_bytes = {}, 0
        if header:
            pile[entry.name], pile_header = entry.head, header
            pile_bytes += len(entry.head)
        else:
            yield from read_one(entry)
    yield from _read_pile(pile, pile_header, score, read_one)


def _read_pile(
    pile: dict[str, bytes], header: bytes, score: HeaderScore, read_one: Callable[[Entry], Iterator[Chunk]]
) -> Iterator[Chunk]:
    dialect = find_dialect([header.decode()], score) if len(pile) > 1 and b"\r" not in header[:-2] else None
    if dialect and dialect.score >= chunk.SURE_HEADER and not header.lstrip().startswith(b"{"):
        chunk.check_width(len(dialect.header.names), next(iter(pile)))
        bodies = [(data if data.endswith(b"\n") else data + b"\n")[len(header) :] for data in pile.values()]
        cells = parse_lines(b"".join(bodies), dialect)
        if cells is not None:
            lengths = np.array([body.count(b"\n") for body in bodies])
            files = np.repeat(np.arange(len(pile)), lengths)
            lines = np.arange(len(files)) - (lengths.cumsum() - lengths)[files] + 2
            cells = cells.with_columns(pl.Series(LINE, lines), pl.Series(FILE, list(pile)).gather(files))
            yield Chunk(dialect.header, cells, next(iter(pile)))
            return
    for name, data in pile.items():
        yield from read_one(Entry(name, io.BytesIO(data), data, alone=False))
