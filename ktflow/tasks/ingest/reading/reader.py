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
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading import archives, chunk, delimited, json_records, parquet, sequences, workbook
from ktflow.tasks.ingest.reading.archives import Entry
from ktflow.tasks.ingest.reading.chunk import TITLE_ROWS, Chunk, Header, HeaderScore
from ktflow.tasks.ingest.reading.delimited import find_dialect, parse_lines
from ktflow.tasks.ingest.reading.partitions import with_partitions
from ktflow.tasks.ingest.reading.reshaping import Recogniser, reshaped
from ktflow.tasks.ingest.reading.sequence_lines import LINE_NAME
from ktflow.tasks.ingest.reading.text import Text

_MAY_BE_PROSE = re.compile(r"(?i)(\.txt|\.log|(^|/)[^./]*)$")


@dataclass
class Reader:
    score: HeaderScore
    recognise: Recogniser
    options: LogOptions
    only_sequences: bool = False
    skipped: list[str] = field(default_factory=list)  # files and sheets that hold no log
    _student_numbers: Iterator[int] = field(default_factory=itertools.count)

    def read(self, source: Path, names: list[str]) -> Iterator[Chunk]:
        """The rows of a file, or of a folder's named files, with a row an answer whatever shape they have."""
        return reshaped(self._tables(source, names), self.options, self.recognise)

    def read_whole(self, source: Path | Entry) -> tuple[Header, pl.DataFrame]:
        """For a table that is small beside a log. It keeps its shape."""
        tables = self._tables(source, []) if isinstance(source, Path) else self.read_entry(source)
        chunks = list(map(with_partitions, tables))
        if not chunks:
            raise UserError(f"{source.name} is empty: it holds no header and no rows.")
        header = chunks[-1].header  # in JSON, later rows can add columns
        if any(chunk.header.names != header.names[: len(chunk.header.names)] for chunk in chunks):
            raise UserError(f"{source.name} holds tables with different columns. Give just one of them.")
        return header, pl.concat([chunk.cells for chunk in chunks], how="diagonal")

    def read_entry(self, entry: Entry) -> Iterator[Chunk]:
        with archives.damage_reported(entry.name):
            if entry.head.startswith(archives.PARQUET):
                chunks = parquet.read_parquet(entry)
            elif entry.head.startswith(workbook.MAGIC):
                chunks = workbook.read_workbook(entry, self.score, self.skipped)
            else:
                chunks = self._read_text(Text(entry, self.options.encoding), entry.alone)
            if first := next(chunks, None):
                yield from itertools.chain([first], chunks)
            else:
                self.skipped.append(entry.name)

    def _tables(self, source: Path, names: list[str]) -> Iterator[Chunk]:
        return read_together(archives.open_entries(source, self.skipped, names), self.score, self.read_entry)

    def _read_text(self, text: Text, alone: bool) -> Iterator[Chunk]:
        if json_records.START.match(text.peek(2000)):
            yield from json_records.read_json(text, self.score, alone)
            return
        lines = list(itertools.islice(text, TITLE_ROWS))
        start = "".join(lines)
        text.put_back(start)
        dialect = delimited.find_dialect(lines, self.score)
        if dialect is None:
            return
        if self.only_sequences or self._are_sequences(lines, dialect):
            yield from sequences.read_sequences(text, self.options.map, self._student_numbers)
        elif dialect.score < 2 and "\0" in start:
            raise UserError(
                f"{text.name} is neither text, Parquet, a workbook nor a known archive. Export it as CSV or, if it is"
                f" text, set {setting('encoding')}. If it is no part of the log, move it away."
            )
        elif alone or not (_MAY_BE_PROSE.search(text.name) and _is_prose(lines, dialect)):
            yield from delimited.read_delimited(text, dialect)

    def _are_sequences(self, lines: list[str], dialect: delimited.Dialect) -> bool:
        if self.options.format not in (None, "sequences"):
            return False
        names_lines = any(map(LINE_NAME.fullmatch, self.options.map.values()))
        headless = dialect.score == 0 or names_lines or (dialect.score == 1 and dialect.header_line > 1)
        return bool(sequences.NAMES.match(lines[0][:2000])) or (headless and sequences.begins_sequences(lines))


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
    if dialect and dialect.score >= chunk.SURE_HEADER and not header.lstrip().startswith((b"{", b"[")):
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
