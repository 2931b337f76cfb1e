"""Brings tables of any shape to a row an answer, with an outcome between 0 and 1."""

from collections.abc import Callable, Iterator
from itertools import groupby

from ktflow.tasks.ingest.layout import Layout, matching
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading import points, pykt, xapi
from ktflow.tasks.ingest.reading.chunk import Chunk, Header
from ktflow.tasks.ingest.reading.partitions import with_partitions
from ktflow.tasks.ingest.reading.wide import WideTables
from ktflow.tasks.ingest.reading.wide_columns import may_be_wide

Recogniser = Callable[[Header, str | None], tuple[str, Layout]]


def reshaped(tables: Iterator[Chunk], options: LogOptions, recognise: Recogniser) -> Iterator[Chunk]:
    wide = WideTables(options)
    for header, group in groupby(tables, key=lambda chunk: chunk.header):
        name, layout = recognise(header, options.format)
        is_own = name == "generic" and not header.roles
        chunks: Iterator[Chunk] = group
        if header == xapi.HEADER:
            chunks = xapi.marked(chunks, points.counts_points(options))
        elif name == "pykt" and pykt.is_prepared(header):
            chunks = pykt.entries(chunks)
        elif name == "wide" or (is_own and not options.format and may_be_wide(header.columns, options)):
            chunks = wide.read(chunks)
        for chunk in map(with_partitions, chunks):
            yield (
                points.with_shares(chunk, options)
                if is_own and chunk.header.format is None
                else _rewritten(chunk, layout)
            )


def _rewritten(chunk: Chunk, layout: Layout) -> Chunk:
    columns = [
        rewrite(column.cells).alias(column.slot)
        for name, rewrite in layout.rewrite.items()
        for column in matching(chunk.header.columns, name)
    ]
    return Chunk(chunk.header, chunk.cells.with_columns(columns), chunk.file) if columns else chunk
