"""Turns pyKT's prepared files, with a row a student and lists in their cells, into a row an entry."""

from collections.abc import Iterable, Iterator

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions import cells
from ktflow.interactions.account import FILE, LINE
from ktflow.tasks.ingest.layout import Column, key, matching
from ktflow.tasks.ingest.reading.chunk import Chunk, Header

_LISTS = ("questions", "concepts", "responses", "timestamps", "usetimes", "selectmasks", "is_repeat")
_BOOKKEEPING = ("selectmasks", "is_repeat", "cidxs")
_PAD = r"^-1(\.0)?$"


def is_prepared(header: Header) -> bool:
    keys = set(map(key, header.names))
    return {"uid", "responses"} <= keys and bool({"questions", "concepts"} & keys)


def entries(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Adds `order`, which is the same for the entries of one answer."""
    answered: dict[tuple[str, str], int] = {}  # by file and student, who may have several rows
    for chunk in chunks:
        columns = chunk.header.columns
        if matching(columns, "qidxs"):
            raise UserError(
                f"{chunk.file} is one of pyKT's files for scoring, which lack some answers and repeat others."
                " Give test.csv or test_sequences.csv instead."
            )
        slot = {key(column.name): column.slot for column in columns}
        rows = _exploded(chunk, slot["responses"])
        # A window repeats earlier answers as history, and masks them like padding.
        padding = [pl.col(slot[name]).str.contains(_PAD) for name in ("responses", "selectmasks") if name in slot]
        rows = rows.filter(~pl.any_horizontal(padding).fill_null(False))
        begins = pl.col(slot["isrepeat"]).ne_missing("1") if "isrepeat" in slot else pl.repeat(True, pl.len())
        student = (FILE, slot["uid"])
        rows = rows.with_columns(order=begins.cum_sum().over(student).cast(pl.Int64))
        counts = rows.group_by(student).agg(pl.max("order"))
        before = [answered.get((file, uid), 0) for file, uid, _ in counts.iter_rows()]
        answered.update({row[:2]: row[2] + count for row, count in zip(counts.iter_rows(), before, strict=True)})
        starts = counts.select(*student, before=pl.Series(before, dtype=pl.Int64))
        rows = rows.join(starts, student, how="left", nulls_equal=True, maintain_order="left")
        kept = [column for column in columns if not column.is_in(_BOOKKEEPING)]
        values = [*(column.cells for column in kept), (pl.col("order") + pl.col("before")).cast(pl.String)]
        header = Header((*(column.name for column in kept), "order"), format="pykt")
        yield Chunk(header, rows.select(*(v.alias(str(n)) for n, v in enumerate(values)), FILE, LINE), chunk.file)


def _exploded(chunk: Chunk, responses: str) -> pl.DataFrame:
    rows, length = chunk.cells, _values(pl.col(responses)).list.len()
    lists = []
    for column in chunk.header.columns:
        fits = rows.select(_values(column.cells).list.len() == length).to_series()
        if column.is_in(_LISTS):
            problem = f"The list of {column.name} is not as long as that of responses"
            lacking = rows.select(_lacks(column)).to_series()
            cells.refuse(rows, rows[column.slot], ~fits & ~lacking, problem, "Mend or remove those rows.")
        # Forks of pyKT add lists of their own.
        if column.is_in(_LISTS) or (fits.all() and rows[column.slot].str.contains(",").any()):
            blanks = pl.lit(None, pl.String).repeat_by(length)
            lists.append(pl.when(_lacks(column)).then(blanks).otherwise(_values(column.cells)).alias(column.slot))
    slots = [values.meta.output_name() for values in lists]
    return rows.with_columns(lists).explode(slots).with_columns(pl.col(slots).str.strip_chars())


def _values(cell: pl.Expr) -> pl.Expr:
    """Also of a list as Python prints it, or as Parquet and JSON hold it."""
    cell = cell.fill_null("").str.replace(r"^\[(.*)\]$", "$1")
    return (
        pl.when(cell.str.contains(r"^[\d_.|-]+$")).then(cell.str.replace_all(r"\|", ",")).otherwise(cell).str.split(",")
    )


def _lacks(column: Column) -> pl.Expr:
    return column.cells.fill_null("").str.strip_chars().is_in(["", "NA"])
