"""The `ingest` stage: a log in, the interactions table out."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import pyarrow.parquet as pq

from ktflow.errors import UserError
from ktflow.table import Roles
from ktflow.tasks.ingest.account import Account
from ktflow.tasks.ingest.interactions import to_interactions
from ktflow.tasks.ingest.log import Log
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.spill import Spill
from ktflow.tasks.output import ROW_GROUP_ROWS, spool, write_frame, written_whole


def ingest(source: Path, out: Path, options: LogOptions) -> Account:
    """Writes Parquet, unless `out` ends in `.csv`. Students come in the order of their ids."""
    log = Log(source, options)
    with written_whole(out) as draft:
        roles, parts = _table_parts(log, draft.parent)
        if log.account.rows_read == log.account.rows_dropped:
            raise UserError(f"{source} is an empty log: it has a header and no rows. Check the export.")
        if out.suffix.lower() == ".csv":
            _write_parquet(parts, roles, draft.with_suffix(".parquet"))
            write_frame(pl.scan_parquet(draft.with_suffix(".parquet"), glob=False), draft)
        else:
            _write_parquet(parts, roles, draft)
    return log.account


def read_log(source: Path, options: LogOptions) -> pl.DataFrame:
    """The table that `ingest` writes, in memory. A header without rows gives an empty one."""
    log = Log(source, options)
    with TemporaryDirectory() as scratch:
        return pl.concat(_table_parts(log, Path(scratch))[1], rechunk=True)


def spool_log(source: Path, options: LogOptions, scratch: Path) -> list[pl.LazyFrame]:
    """The table of `read_log` in parts of whole students, which wait in `scratch`."""
    return spool(_table_parts(Log(source, options), scratch)[1], scratch)


def _table_parts(log: Log, scratch: Path) -> tuple[Roles, Iterator[pl.DataFrame]]:
    spill = Spill(log.rows(), scratch)
    settled = log.settle()
    parts = (to_interactions(rows, settled, log.account) for rows in spill.parts(settled.columns))
    return settled.roles, _counted(parts, log.account)


def _counted(parts: Iterator[pl.DataFrame], account: Account) -> Iterator[pl.DataFrame]:
    questions: set[str] = set()
    concepts: set[str] = set()
    for part in parts:
        questions.update(part["question"].unique().to_list())
        concepts.update(part["concepts"].explode().drop_nulls().unique().to_list())
        account.questions, account.concepts = len(questions), len(concepts)
        account.interactions += len(part)
        account.students += int((part["position"] == 0).sum())
        account.correct += int(part["correct"].sum())
        account.untagged += int((part["concepts"].list.len() == 0).sum())
        yield part


def _write_parquet(parts: Iterator[pl.DataFrame], roles: Roles, out: Path) -> None:
    tables = (part.rechunk().to_arrow() for part in parts)
    table = next(tables)
    with pq.ParquetWriter(out, table.schema.with_metadata(roles.to_metadata()), compression="zstd") as writer:
        while table is not None:
            writer.write_table(table, ROW_GROUP_ROWS)
            table = next(tables, None)
