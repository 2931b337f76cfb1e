"""The answer store: every student's answers in a SQL database, so that the service can be asked by student.

Cells are text, as in a CSV log. So the view `ktflow_log` is a log like any other, which a run can learn from.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from ktflow.errors import UserError
from ktflow.interactions.cells import as_text
from ktflow.interactions.forgotten import Forgotten
from ktflow.interactions.limits import HISTORY
from ktflow.interactions.table import HAS_QUESTIONS, JOINER, read_parts
from ktflow.system.databases import DatabaseError, explained, open_engine
from ktflow.system.frames import scan_parquet
from ktflow.system.urls import located, sqlite_path

FORMAT = 1
ANSWERS, LOG = "ktflow_answers", "ktflow_log"
# The store's own columns: the order of arrival, and what makes a posted answer one of a kind for its student.
NUMBER, KEY = "ktflow_number", "ktflow_key"
FIELDS = ("student", "question", "concepts", "correct", "time", "bundle")
FORGOTTEN = sql.table("ktflow_forgotten", sql.column("entry"))
FORMATS = sql.table("ktflow_format", sql.column("format"))
KEY_BYTES = 2000  # PostgreSQL indexes little more
AT_ONCE = 10_000  # values in one statement
_TIME_KEY = pl.col("time") + JOINER + pl.col("question")  # of an answer without an id
_KEY_SIZE = pl.col("student").str.len_bytes() + pl.col(KEY).str.len_bytes()


class AnswerStore:
    def __init__(self, address: str, home: Path) -> None:
        """A relative SQLite address counts from `home`."""
        self.url = str(located(address, home))
        self.file = sqlite_path(self.url)
        if not (self.file or self.url.startswith("postgres")):
            raise UserError(f"The parameter store is {address}, but must start with sqlite:/// or postgresql://.")
        self._engine = open_engine(self.url)
        self._insert = sqlite.insert if self.file else postgresql.insert

    def exists(self) -> bool:
        if self.file and not self.file.exists():
            return False
        with self._reading() as connection:
            if not sql.inspect(connection).has_table(FORMATS.name):
                return False
            if (found := connection.execute(sql.select(FORMATS)).scalar_one()) > FORMAT:
                raise UserError(f"The store {self.url} has format {found}, and this ktflow's is {FORMAT}. Upgrade it.")
        return True

    def create(self, table: Path, forgotten: Forgotten) -> None:
        """From an interactions table, whole or not at all."""
        names = [*dict.fromkeys([*FIELDS, *scan_parquet(table).drop("position").collect_schema()])]
        number = sql.Column(NUMBER, sql.BigInteger().with_variant(sql.Integer, "sqlite"), primary_key=True)
        answers = sql.Table(ANSWERS, sql.MetaData(), number, *(sql.Column(name, sql.Text) for name in (KEY, *names)))
        if self.file:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with self._reading() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")  # readers and the writer do not wait
        with self._writing() as connection:
            answers.create(connection)
            insert = str(sql.insert(answers).compile(dialect=_positional(connection), column_keys=[KEY, *names]))
            for part in read_parts(table):
                kept = part.filter(~pl.col("student").is_in(forgotten.among(part["student"].unique())))
                is_key = pl.struct("student", "time", "question").is_first_distinct() & (_KEY_SIZE <= KEY_BYTES)
                keyed = _stored_text(kept, [KEY, *names]).with_columns(_TIME_KEY.alias(KEY))
                if rows := keyed.with_columns(pl.when(is_key).then(KEY)).rows():
                    connection.exec_driver_sql(insert, rows)
            sql.Index("ktflow_by_student", answers.c.student, answers.c[KEY], unique=True).create(connection)
            shown = [answers.c[name] for name in _log_columns(table, names)]
            # Without an order or a time, two tries at a question with different tags would be taken for one.
            order = [] if any(column.name == "time" for column in shown) else [number.label("order")]
            log = sql.select(*shown, *order).order_by(number)
            connection.execute(sql.CreateView(log, LOG))
            connection.exec_driver_sql(f"CREATE TABLE {FORGOTTEN.name} (entry TEXT PRIMARY KEY)")
            connection.exec_driver_sql(f"CREATE TABLE {FORMATS.name} AS SELECT {FORMAT} AS format")
        self.close()  # which empties SQLite's journal into its file

    @cached_property
    def _answers(self) -> sql.Table:
        with self._reading() as connection:
            return sql.Table(ANSWERS, sql.MetaData(), autoload_with=connection)

    @cached_property
    def columns(self) -> list[str]:
        return [column.name for column in self._answers.columns if column.name not in (NUMBER, KEY)]

    def add(self, answers: pl.DataFrame, ids: pl.Series) -> int:
        """Returns how many are on disk: all but forgotten students'. One whose key is there already replaces it."""
        insert = self._insert(self._answers)
        changes = {name: insert.excluded[name] for name in self.columns}
        rows = _stored_text(answers, self.columns).with_columns(pl.coalesce(ids, _TIME_KEY).alias(KEY))
        if rows[KEY].has_nulls():
            raise UserError("Each answer needs an `id` or a `time`, by which a retry is known.")
        if rows.select(pl.any_horizontal(pl.all().str.contains("\0", literal=True)).any()).item():
            raise UserError("An answer holds a NUL character, which the store cannot keep.")
        if rows.select((_KEY_SIZE > KEY_BYTES).any()).item():
            raise UserError(
                f"A student's id and an answer's `id`, or its question, may have {KEY_BYTES:,} bytes together."
            )
        rows = rows.unique(["student", KEY], keep="last", maintain_order=True)
        with self._writing() as connection:
            erased = self._forgotten_among(connection, rows["student"].unique().to_list())
            if kept := rows.filter(~pl.col("student").is_in(erased)).to_dicts():
                connection.execute(insert.on_conflict_do_update(index_elements=["student", KEY], set_=changes), kept)
        return int((~answers["student"].is_in(erased)).sum())

    def history(self, student: str, kinds: Mapping[str, type[pl.DataType]]) -> pl.DataFrame:
        """Their last answers, oldest first. It has those columns that have values. One with no time keeps its turn."""
        with self._reading() as connection:
            rows = connection.execute(self._newest, {"student": student.replace("\0", "\ufffd")}).all()[::-1]
        cells = dict(zip(self.columns, zip(*rows, strict=True), strict=False))
        history = pl.DataFrame(
            [_typed(name, cells[name], kind) for name, kind in kinds.items() if any(cells.get(name, ()))]
        )
        if "time" not in history or (history["time"].is_sorted() and not history["time"].has_nulls()):
            return history
        return history.sort(pl.coalesce("time", pl.col("time").cum_max().forward_fill()), maintain_order=True)

    @cached_property
    def _newest(self) -> sql.Select[Any]:
        column = self._answers.c
        own = sql.select(*(column[name] for name in self.columns)).where(column.student == sql.bindparam("student"))
        return own.order_by(column[NUMBER].desc()).limit(HISTORY)

    def forgotten(self) -> Forgotten:
        with self._reading() as connection:
            return Forgotten(frozenset(connection.execute(sql.select(FORGOTTEN)).scalars()))

    def count(self, forgotten: Forgotten) -> dict[str, int]:
        """The answers of each of those students who has any."""
        student = self._answers.c.student
        with self._reading() as connection:
            counts = connection.execute(sql.select(student, sql.func.count()).group_by(student))
            return {name: count for name, count in counts if name in forgotten}

    def forget(self, forgotten: Forgotten) -> None:
        """Lists them first, so that no answer of theirs can slip in while the others are deleted."""
        entries = [{"entry": entry} for entry in sorted(forgotten.entries)]
        with self._writing() as connection:
            if not self.file:  # waits for the posts that have not seen the list
                connection.exec_driver_sql(f"LOCK TABLE {FORGOTTEN.name}")
            connection.execute(self._insert(FORGOTTEN).on_conflict_do_nothing(), entries)
        students = list(self.count(forgotten))
        with self._writing() as connection:
            for start in range(0, len(students), AT_ONCE):
                chosen = self._answers.c.student.in_(students[start : start + AT_ONCE])
                connection.execute(sql.delete(self._answers).where(chosen))

    def compact(self) -> None:
        """Rewrites a SQLite file, as its free pages and its journal keep what was deleted."""
        if self.file:
            with self._reading() as connection:
                connection.exec_driver_sql("VACUUM")
                if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    raise DatabaseError(f"Another program keeps reading {self.file}, so its journal cannot be emptied.")

    def close(self) -> None:
        self._engine.dispose()

    def _forgotten_among(self, connection: sql.Connection, students: list[str]) -> list[str]:
        """Looks up their hashes under each salt, so that a long list costs a post nothing."""
        entry, found = FORGOTTEN.c.entry, set[str]()
        following = connection.execute(sql.select(sql.func.min(entry))).scalar()
        while following:
            hashes = Forgotten(frozenset([following])).plus(students).entries
            found.update(connection.execute(sql.select(entry).where(entry.in_(hashes))).scalars())
            beyond_salt = entry > following.partition(":")[0] + ":" + "z" * 32
            following = connection.execute(sql.select(sql.func.min(entry)).where(beyond_salt)).scalar()
        return Forgotten(frozenset(found)).among(students)

    @contextmanager
    def _reading(self) -> Iterator[sql.Connection]:
        with explained(self.url), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def _writing(self) -> Iterator[sql.Connection]:
        """One transaction, which is on disk when the block ends."""
        with explained(self.url), self._engine.begin() as connection:
            if self.file:
                connection.exec_driver_sql("PRAGMA synchronous = FULL")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection


def _stored_text(rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    kinds: Mapping[str, pl.DataType] = rows.schema
    text = {name: as_text(pl.col(name), kinds[name]) if name in kinds else pl.lit(None, pl.String) for name in names}
    return rows.select(**text)


def _typed(name: str, cells: Sequence[str | None], kind: type[pl.DataType]) -> pl.Series:
    text = pl.Series(name, cells, pl.String)
    return text.str.to_datetime("%F %T%.3f", time_unit="ms") if kind == pl.Datetime else text.cast(kind, strict=False)


def _positional(connection: sql.Connection) -> sql.Dialect:
    """Rows go in as tuples, several times faster than as dicts."""
    return type(connection.dialect)(paramstyle="qmark" if connection.dialect.name == "sqlite" else "format")  # type: ignore[call-arg]


def _log_columns(table: Path, names: list[str]) -> list[str]:
    """Those that the table's own log had. Without times or questions, a log is read by other rules."""
    rows = scan_parquet(table)
    had = {
        "time": "time" in rows.collect_schema(),
        "question": rows.select(HAS_QUESTIONS).collect(engine="streaming").item(),
    }
    return [name for name in names if had.get(name, True)]
