"""Parses many small files with one header as one block, which is far quicker than one at a time."""

import io
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from ktflow.interactions.account import FILE, LINE
from ktflow.tasks.ingest.reading import chunk
from ktflow.tasks.ingest.reading.archives import Entry
from ktflow.tasks.ingest.reading.chunk import Chunk, HeaderScore
from ktflow.tasks.ingest.reading.delimited import find_dialect, parse_lines


def read_together(
    entries: Iterator[Entry], score: HeaderScore, read_one: Callable[[Entry], Iterator[Chunk]]
) -> Iterator[Chunk]:
    """Yields the same rows as `read_one` on each entry would."""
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
