"""The `ingest` stage: a log in, the interactions table out."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet as pq

from ktflow.datasets.simulator.log import write_simulated_log
from ktflow.errors import UserError
from ktflow.interactions.account import Account
from ktflow.interactions.answers import to_interactions
from ktflow.interactions.table import METADATA_KEY, Roles
from ktflow.system.files import written_whole
from ktflow.system.frames import ROW_GROUP_ROWS, spool, write_parts
from ktflow.tasks.ingest.log import Log
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.sources import locate_log
from ktflow.tasks.ingest.spill import Spill


def ingest(source: Path, out: Path, options: LogOptions) -> Account:
    """Writes Parquet or CSV. Students come in the order of their ids."""
    log = Log(source, options)
    with written_whole(out) as draft:
        roles, parts = _table_parts(log, draft.parent)
        if log.account.rows_read == log.account.rows_dropped:
            raise UserError(f"{source} is an empty log: it has a header and no rows. Check the export.")
        if out.suffix.lower() == ".parquet":
            _write_parquet(parts, roles, draft)
        else:
            write_parts(parts, draft)
    return log.account


def ingest_log(
    home: Path, table: Path, account: Path, path: str | None, students: int, seed: int, **options: Any
) -> None:
    """The paths of `path` and of the question table count from `home`. Without a `path`, the log is simulated."""
    if path is None:
        print("data.path is null, so this log is simulated.")
        write_simulated_log(log := table.with_name("simulated.parquet"), students, seed)
        read = ingest(log, table, LogOptions())
        log.unlink()
    else:
        source, reading = locate_log(home, path, **options)
        read = ingest(source, table, reading)
    account.write_text(read.to_json(), encoding="utf-8")
    print(read.describe())


def spool_log(source: Path, options: LogOptions, scratch: Path) -> list[pl.LazyFrame]:
    """The table that `ingest` writes, in parts of whole students that wait in `scratch`. It may have no rows."""
    return spool(_table_parts(Log(source, options), scratch)[1], scratch)


def _table_parts(log: Log, scratch: Path) -> tuple[Roles, Iterator[pl.DataFrame]]:
    spill = Spill(log.rows(), scratch)
    columns, facts, roles = log.settle()
    return roles, _counted((to_interactions(rows, facts, log.account)[0] for rows in spill.parts(columns)), log.account)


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
    schema = table.schema.with_metadata({METADATA_KEY: json.dumps(asdict(roles))})
    with pq.ParquetWriter(out, schema, compression="zstd") as writer:
        while table is not None:
            writer.write_table(table, ROW_GROUP_ROWS)
            table = next(tables, None)
