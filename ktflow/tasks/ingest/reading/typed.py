"""Containers whose cells have types: Parquet, JSON Lines and xlsx. Cells become the text that a CSV would hold."""

import json
from collections.abc import Iterator

import fastexcel
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ktflow.errors import UserError
from ktflow.interactions.cells import as_text, json_as_text
from ktflow.interactions.table import METADATA_KEY, Roles
from ktflow.tasks.ingest.reading import chunk
from ktflow.tasks.ingest.reading.archives import Entry
from ktflow.tasks.ingest.reading.chunk import Chunk, Header, HeaderScore
from ktflow.tasks.ingest.reading.text import Text

PARQUET = b"PAR1"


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


def read_json_lines(text: Text) -> Iterator[Chunk]:
    decoder = json.JSONDecoder(parse_float=lambda number: number.removesuffix(".0"), parse_int=str)
    names: dict[str, None] = {}
    while block := text.block(chunk.CHUNK_CHARACTERS):
        records = {}
        for number, line in enumerate(block.split("\n"), text.lines_read - block.count("\n") + 1):
            if not line.strip():
                continue
            try:
                records[number] = decoder.decode(line)
                names.update(dict.fromkeys(records[number].keys()))
            except (ValueError, AttributeError, RecursionError):
                raise UserError(
                    f"{text.name}, line {number} is not one JSON object: {line[:200]!r}\n"
                    "JSON Lines holds one whole object a line. Mend or remove that line."
                ) from None
            chunk.check_width(len(names), text.name)
        rows = [[json_as_text(record.get(name)) for name in names] for record in records.values()]
        if names:
            yield chunk.chunk_of_rows(Header(tuple(names)), rows, text.name, list(records))


def read_workbook(entry: Entry, score: HeaderScore) -> Iterator[Chunk]:
    """Reads the sheet with the likeliest header, and any other sheet with that same header."""
    entry.stream.seek(0)
    try:
        book = fastexcel.read_excel(entry.stream.read())
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        }
    except fastexcel.FastExcelError as error:
        raise UserError(f"{entry.name} is not a readable workbook ({error}). Save it again, or as CSV.") from None
    headers = {}
    for name, sheet in sheets.items():
        rows = [tuple((cell or "").strip() for cell in row) for row in sheet.head(chunk.TITLE_ROWS).rows()]
        if rows:
            line = max(range(len(rows)), key=lambda index: min(score(rows[index]), chunk.SURE_HEADER))
            headers[name] = (rows[line], line + 1)
    best = max((names for names, _ in headers.values()), key=score, default=None)
    for name, (names, line) in headers.items():
        if names == best:
            lines = range(line + 1, len(sheets[name]) + 1)
            yield chunk.make_chunk(Header(names), sheets[name][line:], f"{entry.name}, sheet {name}", lines)
