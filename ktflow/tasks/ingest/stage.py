"""The `ingest` stage: a log in, the interactions table out."""

import json
from collections.abc import Collection, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import polars as pl

from ktflow.datasets.simulator.log import write_simulated_log
from ktflow.errors import UserError
from ktflow.interactions.account import Account
from ktflow.interactions.forgotten import Forgotten
from ktflow.interactions.frames import Reading
from ktflow.interactions.survey.decisions import describe_decisions
from ktflow.interactions.survey.outliers import activity, outlying_students
from ktflow.interactions.table import METADATA_KEY, Role, Roles
from ktflow.system.files import written_whole
from ktflow.system.frames import ROW_GROUP_ROWS, compacted, spool, write_frame
from ktflow.system.urls import Source
from ktflow.tasks.ingest.log import Log
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.remote import local_copy
from ktflow.tasks.ingest.sources import locate_log
from ktflow.tasks.ingest.table import table_parts


def ingest(
    source: Source, out: Path, options: LogOptions, cache: Path | None = None, forgotten: Collection[str] = ()
) -> Account:
    """Writes Parquet or CSV. Students come in the order of their ids. `forgotten` are the entries of that list."""
    with written_whole(out) as draft, local_copy(source, options, draft.parent) as files:
        log = Log(files, options, None, cache if files == source else None, Forgotten(frozenset(forgotten)))
        account = log.account
        facts, made = table_parts(log, draft.parent)
        if account.rows_read == account.rows_dropped:
            raise UserError(f"{source} is an empty log: it has a header and no rows. Check the export.")
        parts = _waiting(_counted(made, account, options.keep_students), draft.parent)
        account.decisions += describe_decisions(facts, account)
        columns = {name: cast("Role", account.columns[name]) for name in facts.extras.values()}
        if out.suffix.lower() == ".parquet":
            roles = Roles(columns, log.time_marks, facts.conventions, list(account.left_out), account.float_students)
            metadata = {METADATA_KEY: json.dumps(asdict(roles))}
            pl.concat(parts).sink_parquet(draft, row_group_size=ROW_GROUP_ROWS, metadata=metadata, compression_level=1)
        else:
            write_frame(pl.concat(parts), draft)
    return account


def ingest_log(
    home: Path,
    interactions: Path,
    account: Path,
    path: str | None,
    students: int,
    seed: int,
    cache: Path | None = None,
    forgotten: Collection[str] = (),
    **options: Any,
) -> None:
    """The paths of `path` and of the question table count from `home`. Without a `path`, the log is simulated."""
    if path is None:
        print("data.path is null, so this log is simulated.")
        write_simulated_log(log := interactions.with_name("simulated.parquet"), students, seed)
        read = ingest(log, interactions, LogOptions(), forgotten=forgotten)
        log.unlink()
    else:
        source, reading = locate_log(home, path, **options)
        read = ingest(source, interactions, reading, cache, forgotten)
    account.write_text(read.to_json(), encoding="utf-8")
    print(read.describe())


def spool_log(source: Path, options: LogOptions, scratch: Path, trained: Reading | None = None) -> list[pl.LazyFrame]:
    """The table that `ingest` writes, in parts of whole students that wait in `scratch`. It may have no rows."""
    log = Log(source, options, trained.conventions if trained else None)
    return _waiting(table_parts(log, scratch, trained)[1], scratch)


def _waiting(made: Iterator[pl.DataFrame], scratch: Path) -> list[pl.LazyFrame]:
    """With the same columns, though only some may have found bundles. All but the first wait on disk."""
    parts = [next(made).lazy(), *spool(made, scratch)]
    names = [part.collect_schema().names() for part in parts]
    longest, no_bundle = max(names, key=len), pl.lit(None, pl.String).alias("bundle")
    return [
        part if own == longest else part.with_columns(no_bundle).select(longest)
        for part, own in zip(parts, names, strict=True)
    ]


def _counted(parts: Iterator[pl.DataFrame], account: Account, keep_students: list[str]) -> Iterator[pl.DataFrame]:
    students = []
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
        students += [compacted(activity(part))] if len(part) else []
        yield part
    outlying = outlying_students(pl.concat(students))
    account.left_out = {student: why for student, why in outlying.items() if student not in keep_students}
