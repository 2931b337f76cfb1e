"""Parquet. Cells become the text that a CSV would hold."""

import json
from collections.abc import Iterator

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ktflow.errors import UserError
from ktflow.interactions.cells import as_text
from ktflow.interactions.table import METADATA_KEY, Roles
from ktflow.tasks.ingest.reading import chunk
from ktflow.tasks.ingest.reading.archives import Entry
from ktflow.tasks.ingest.reading.chunk import Chunk, Header


def read_parquet(entry: Entry) -> Iterator[Chunk]:
    """Its rows are numbered from 1, in place of lines."""
    try:
        file = pq.ParquetFile(entry.stream, pre_buffer=False)
        schema = file.schema_arrow
        stored = (file.metadata.metadata or {}).get(METADATA_KEY.encode())
        header = Header(tuple(schema.names))
        if stored:
            kinds = pl.DataFrame(schema.empty_table()).schema
            texts = tuple(name for name, kind in kinds.items() if kind == pl.String)
            header = Header(header.names, format="generic", roles=Roles(**json.loads(stored)), categories=texts)
        yield chunk.chunk_of_rows(header, [], entry.name, [])
        first = 1
        for batch in file.iter_batches(chunk.CHUNK_CELLS // max(len(schema), 1), use_threads=False):
            frame = pl.DataFrame(batch.rename_columns(chunk.slots(len(schema))))
            cells = frame.select(as_text(pl.col(name), kind).alias(name) for name, kind in frame.schema.items())
            yield chunk.make_chunk(header, cells, entry.name, range(first, first + len(cells)))
            first += len(cells)
    except (pa.ArrowException, pl.exceptions.PolarsError, ValueError, TypeError) as error:
        raise UserError(f"{entry.name} is not a readable Parquet file ({error}). Export it again.") from None
