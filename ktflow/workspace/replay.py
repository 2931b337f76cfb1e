"""Runs a night's stages on a log as it stood at an earlier time, in a scratch folder and without DVC."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.account import Account
from ktflow.interactions.dates import MOMENT
from ktflow.interactions.table import METADATA_KEY, read_parts, read_roles
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.registry.version import SERVED
from ktflow.system.files import remove
from ktflow.system.frames import ROW_GROUP_ROWS, count_rows, scan_parquet, spool
from ktflow.workspace import paths
from ktflow.workspace.scratch import Scratch
from ktflow.workspace.stage import Params
from ktflow.workspace.stages import TRAINING


@dataclass(frozen=True)
class Night:
    served: Tracer
    updated: bool
    why: str
    stopped: str | None  # the guard's message; the replay then accepts the change


@dataclass(frozen=True)
class Replay:
    params: Params  # a plan for one model
    table: Path  # of the whole log
    folder: Path  # laid out as a workspace
    students: pl.Series | None = None  # None for all

    def night(self, until: datetime) -> Night:
        """Only answers from before `until` are in the table that the stages get."""
        self._cut(until)
        stopped = None
        with _quiet():
            try:
                self._stages.run("guard")
            except UserError as refusal:
                stopped = str(refusal).partition("\n")[0]
                self._stages.run("guard", overruled=True)
            self._stages.run("split")
            self._stages.run("snapshot")
            decision = json.loads(self._stages.find(paths.DECISION).read_bytes())
            if not decision["updated"]:
                for name in (*TRAINING, "evaluate"):
                    self._stages.run(name)
                self._stages.find(paths.ALL_METRICS).write_text(json.dumps({self.params["models"][0]: self.metrics}))
            self._stages.run("update", for_review=False)
        return Night(
            Tracer.load(self._stages.find(paths.UPDATED) / SERVED), decision["updated"], decision["why"], stopped
        )

    @property
    def metrics(self) -> dict[str, Any]:
        """Of the last full training, on validation and test students."""
        return json.loads(self._stages.find(paths.METRICS).read_bytes())

    def ids(self) -> dict[str, pl.Series]:
        """The `student` and `question` ids in the last night's table."""
        table = scan_parquet(self._stages.find(paths.TABLE))
        return {name: table.select(name).unique().collect(engine="streaming")[name] for name in ("student", "question")}

    def histories(self, start: datetime, end: datetime | None) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
        """Parts with all that the students of a period answered until its end, and which rows lie within it."""
        active = scan_parquet(self.table).filter(pl.col("time") >= start).select("student").unique()
        students = active.collect(engine="streaming").to_series()
        students = students.filter(~students.is_in(read_roles(self.table).left_out))
        if self.students is not None:
            students = students.filter(students.is_in(self.students.implode()))
        for part in read_parts(self.table, students):
            rows = part.filter(_before(end)) if end else part
            rows = rows.filter((~_before(start)).any().over("student"))
            if len(rows):
                yield rows, rows.select(~_before(start)).to_series()

    def _cut(self, until: datetime) -> None:
        remove(scratch := self.folder / "parts")
        for folder in (scratch, self._stages.find(paths.TABLE).parent):
            folder.mkdir(parents=True, exist_ok=True)
        parts = spool((part.filter(_before(until)) for part in read_parts(self.table, self.students)), scratch)
        metadata = {METADATA_KEY: pl.read_parquet_metadata(self.table)[METADATA_KEY]}
        pl.concat(parts).sink_parquet(self._stages.find(paths.TABLE), row_group_size=ROW_GROUP_ROWS, metadata=metadata)
        rows = count_rows(pl.concat(parts))
        self._stages.find(paths.ACCOUNT).write_text(Account(rows_read=rows, interactions=rows).to_json())

    @property
    def _stages(self) -> Scratch:
        return Scratch(self.params, self.folder)


def _before(time: datetime) -> pl.Expr:
    """Answers that precede a student's first time count as old."""
    return (time > MOMENT).fill_null(True)


@contextmanager
def _quiet() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
