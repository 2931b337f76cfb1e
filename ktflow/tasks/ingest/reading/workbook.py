"""Workbooks: xlsx, xlsb, xls and ods. Cells become the text that a CSV would hold."""

from collections.abc import Iterator

import fastexcel
import polars as pl

from ktflow.errors import UserError
from ktflow.tasks.ingest.reading import chunk
from ktflow.tasks.ingest.reading.archives import ZIP, Entry
from ktflow.tasks.ingest.reading.chunk import Chunk, Header, HeaderScore

MAGIC = (ZIP, b"\xd0\xcf\x11\xe0")
# A cell with only a time of day arrives with the day from which the workbook counts.
_DAY_ZERO = r"^(1899-12-3[01]|1904-01-01) (\d\d:)"


def read_workbook(entry: Entry, score: HeaderScore, skipped: list[str]) -> Iterator[Chunk]:
    """Reads every sheet that may hold answers, else the likeliest one. Adds the others to `skipped`."""
    entry.stream.seek(0)
    try:
        book = fastexcel.read_excel(entry.stream.read())
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        }
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"{entry.name} is not a readable workbook ({cause}). Save it again, or as CSV.") from None
    tables = [_table(sheet, f"{entry.name}, sheet {name}", score) for name, sheet in sheets.items() if len(sheet)]
    if not tables:
        return
    likely = [table for table in tables if score(table.header.names) >= chunk.SURE_HEADER or _has_outcomes(table)]
    best = max(likely or tables, key=lambda table: (score(table.header.names), len(table.cells)))
    names = set(best.header.names) - {""}
    for table in tables:
        if any(table is one for one in (best, *likely)) or 2 * len(names & {*table.header.names}) > len(names):
            yield table
        else:
            skipped.append(table.file)


def _table(sheet: pl.DataFrame, file: str, score: HeaderScore) -> Chunk:
    rows = [tuple((cell or "").strip() for cell in row) for row in sheet.head(chunk.TITLE_ROWS).rows()]
    line = chunk.header_row(rows, score) + 1
    cells = sheet[line:].select(pl.all().cast(pl.String).str.replace(_DAY_ZERO, "$2"))
    return chunk.make_chunk(Header(rows[line - 1]), cells, file, range(line + 1, len(sheet) + 1))


def _has_outcomes(table: Chunk) -> bool:
    columns = [table.cells[slot].drop_nulls() for slot in chunk.slots(len(table.header.names))]
    return len(columns) > 1 and any(len(cells) and cells.str.contains(chunk.OUTCOME).all() for cells in columns)
