"""Puts a caller's rows through the rules: those of a data frame, or of a request to the service or to MLflow."""

import sys
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from typing import Any

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions import cells
from ktflow.interactions.account import LINE, ROW, Account
from ktflow.interactions.answers import LogFacts, to_interactions
from ktflow.interactions.conventions import Conventions
from ktflow.interactions.fields import ORDER_KEYS, FieldRules, with_concepts
from ktflow.interactions.ids import respelt
from ktflow.interactions.json_columns import cell_text, json_column
from ktflow.interactions.options import DateOrder
from ktflow.interactions.order import Order, find_order
from ktflow.interactions.times import TimeReader, may_be_durations

ONLY_STUDENT = ""  # stands in where a frame has no `student`
QUERY_FIELDS = ("student", "question", "concepts", "time")
ANSWER_FIELDS = (*QUERY_FIELDS, "correct", "order", "position", "bundle")

Extras = Mapping[str, bool]  # a context or outcome column -> whether it is a category
DURATION = "log_time"  # the table's name for a column `time` that holds the time taken


@dataclass(frozen=True)
class Reading:
    """What a model knows of its own log."""

    extras: Extras = field(default_factory=dict)
    conventions: Conventions = field(default_factory=Conventions)
    concepts: Collection[str] = ()
    is_table: bool = False  # the history is an interactions table, so the rules have been applied to it


def as_polars(frame: Any) -> pl.DataFrame:
    """From a Polars or pandas frame, a list of dicts, or a dict of lists."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame if isinstance(frame, pl.DataFrame) else frame.collect()
    pandas = sys.modules.get("pandas")  # slow to import, and loaded already if this is one of its frames
    try:
        if pandas and isinstance(frame, pandas.DataFrame):
            return _from_pandas(frame)
        if isinstance(frame, list) and all(isinstance(row, dict) for row in frame):
            names = dict.fromkeys(name for row in frame for name in row)
            frame = {name: [row.get(name) for row in frame] for name in names}
        if isinstance(frame, dict):
            frame = {name: json_column(name, values) if _is_mixed(values) else values for name, values in frame.items()}
        return pl.DataFrame(frame, strict=False, infer_schema_length=None)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise UserError(f"Cannot read this {type(frame).__name__} as a table: {error}") from error


def read_history(frame: pl.DataFrame, reading: Reading) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The interactions table, and the `interaction` that each ROW of `frame` became, unless it was dropped."""
    account = Account()
    with _about("history"):
        rows = _answers(frame, reading, account)
        extras = {name: name for name in reading.extras if name in rows}
        facts = LogFacts("question" in frame, extras, tuple(extras), order=Order(ORDER_KEYS if "order" in rows else ()))
        if not reading.is_table:
            facts = replace(facts, order=find_order(rows), conventions=reading.conventions)
        if account.dropped:
            warnings.warn(f"Rows of the history were dropped: {account.drop_causes}.", stacklevel=4)
        return to_interactions(rows, facts, account)


def read_answers(frame: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """A row for each of the frame's, neither ordered nor merged. A row that is no answer is refused."""
    account = Account()
    with _about("answers"):
        rows = _answers(frame, reading, account)
        if account.dropped:
            raise UserError(f"some rows are no answers: {account.drop_causes}.")
    return rows.with_columns(pl.col("^time$").cast(pl.Datetime("ms")))


def _answers(frame: pl.DataFrame, reading: Reading, account: Account) -> pl.DataFrame:
    rows, times = _read_cells(frame, ANSWER_FIELDS, reading), TimeReader(None)
    if "correct" not in rows:
        raise UserError(f"it needs a `correct` column. It has: {', '.join(frame.columns)}.")
    if "position" in rows and "order" not in rows:
        rows = rows.rename({"position": "order"})
    rows = FieldRules(account, times).answers(rows, {name: name for name in ANSWER_FIELDS}, {}, False)
    if len(frame) and not len(rows):
        raise UserError(f"every row was dropped: {account.drop_causes}.")
    return rows.with_columns(pl.col(LINE).alias(ROW), **({"time": times.settle()} if "time" in rows else {}))


def read_queries(frame: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """`student`, `question`, `concepts`, and whichever of `time` and the extras the frame has, in the frame's order."""
    with _about("candidates"):
        return to_queries(_read_cells(frame, QUERY_FIELDS, reading), TimeReader(None)).drop(LINE)


def read_selection(given: Any, reading: Reading, subject: str) -> pl.DataFrame:
    """`question`, `concepts` and perhaps `student`, from a frame or a list of question ids. A row that has no
    `question` stands for all those of its concepts."""
    if isinstance(given, str):
        raise UserError(f"`{subject}` takes a list of questions or a frame, not one text.")
    if isinstance(given, Iterable) and not isinstance(given, dict) and not hasattr(given, "columns"):
        given = [item if isinstance(item, dict) else {"question": item} for item in given]
    frame = _with_plural(as_polars(given), ())
    with _about(f"questions of `{subject}`"):
        has_ids = "question" in frame or "concepts" not in frame
        ids = frame if has_ids else frame.with_columns(question=pl.lit(None, pl.String))
        rows = _read_cells(ids, ("student", "question", "concepts"), replace(reading, extras={}))
        if "student" in frame:
            cells.refuse(rows, rows["student"].fill_null(""), rows["student"].is_null(), "A row has no student", "")
    return rows.select(*["student"] * ("student" in frame), "question", concepts=cells.as_list(pl.col("concepts")))


def read_moment(value: Any, dates: DateOrder | None = None) -> datetime:
    """A date or time in any spelling that a log may have, as UTC."""
    if isinstance(value, str) and value.strip().lower() in ("now", "today"):
        return datetime.now(UTC).replace(tzinfo=None)
    rows, times = as_polars({"time": [value]}).with_row_index(LINE), TimeReader(dates)
    with suppress(UserError):
        is_typed = rows["time"].dtype in (pl.Datetime, pl.Date)
        text = rows["time"] if is_typed else cells.clean(rows, "time")
        moment = times.read(rows, text)[times.settle()]
        if moment.dt.year().is_between(MINYEAR, MAXYEAR).any() and (is_typed or not may_be_durations(text)):
            return moment.item()
    raise UserError(f"{str(value)[:40]!r} is no clear date. Write it like 2024-01-31 or 2024-01-31 14:05:00.")


def to_queries(rows: pl.DataFrame, times: TimeReader) -> pl.DataFrame:
    """From cleaned cells. Unlike an answer, a query is never dropped or merged."""
    for name in ("student", "question"):
        if name in rows:
            cells.refuse(rows, rows[name].fill_null(""), rows[name].is_null(), f"A row has no {name}", "Fill it in.")
    if "time" in rows:
        readings = times.read(rows, rows["time"])
        rows = rows.with_columns(time=readings[times.settle()].cast(pl.Datetime("ms")))
    return rows.with_columns(concepts=cells.as_list(pl.col("concepts")))


def _read_cells(frame: pl.DataFrame, fields: tuple[str, ...], reading: Reading) -> pl.DataFrame:
    extras = reading.extras
    frame = _with_plural(frame, extras)
    if reading.conventions.time_is_duration and "time" in frame and may_be_durations(cells.clean(frame, "time")):
        frame = frame.drop("time") if DURATION in frame else frame.rename({"time": DURATION})
    if frame.is_empty():
        frame = pl.DataFrame(schema={"question": pl.String, "correct": pl.Int8})
    if "question" not in frame and "concepts" not in frame:
        raise UserError(f"it needs a `question` or a `concepts` column. It has: {', '.join(frame.columns)}.")
    rows = frame.with_row_index(LINE)
    columns = [
        rows[LINE],
        *([] if "student" in rows else [pl.repeat(ONLY_STUDENT, len(rows), eager=True).alias("student")]),
    ]
    for values in (rows[name] for name in (*fields, *extras) if name in rows):
        name, kind = values.name, values.dtype
        if kind == pl.Object or (kind.is_nested() and name != "concepts"):
            raise UserError(f"`{name}` must hold one value a row, not {kind}.")
        is_text = name in ("student", "question", "concepts", "bundle") or extras.get(name)
        if is_text or not (kind.is_numeric() or (name == "time" and kind in (pl.Datetime, pl.Date))):
            values = cells.clean(rows, name)
        if name in extras and not is_text:
            numbers = cells.quantities(values, decimal_comma=False)
            if values.dtype == pl.String:
                unread = numbers.is_null() & cells.with_values(values).is_not_null()
                cells.refuse(rows, values, unread, f"`{name}` holds values that are not numbers", "")
            values = numbers.alias(name)
        if name not in ("order", "position") or values.count():
            columns.append(values)
    rows = with_concepts(pl.DataFrame(columns))
    return respelt(rows, reading.conventions, "question" in frame, reading.concepts)


def _with_plural(frame: pl.DataFrame, extras: Collection[str]) -> pl.DataFrame:
    """Results have a column `concept`, so callers write that for `concepts` too."""
    is_meant = "concept" in frame and "concepts" not in frame and "concept" not in extras
    return frame.rename({"concept": "concepts"}) if is_meant else frame


@contextmanager
def _about(subject: str) -> Iterator[None]:
    """Keeps the first line of a refusal. The rest names options, which only files have."""
    try:
        yield
    except UserError as error:
        raise UserError(f"In the {subject}: {str(error).splitlines()[0]}") from None


def _from_pandas(frame: Any) -> pl.DataFrame:
    if indexed := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(indexed)
    untyped = [name for name, dtype in frame.dtypes.items() if dtype == "object" and isinstance(name, str)]
    return pl.from_pandas(frame.assign(**{name: _of_one_type(frame[name]) for name in untyped}))


def _of_one_type(column: Any) -> Any:
    """pandas lets text stand among numbers or lists: "" for a blank, or ids of which only some look like numbers."""
    column = column.mask(column.map(lambda cell: isinstance(cell, str) and not cell).astype(bool), None)
    if not _is_mixed(column.dropna().to_list()):
        return column
    return column.map(lambda cell: cell_text(column.name, cell), na_action="ignore")


def _is_mixed(values: Any) -> bool:
    """Whether Polars would round some of these values, or make them null, to give them one type."""
    kinds = set(map(type, values)) - {type(None)} if isinstance(values, list) else set()
    too_large = kinds == {int} and any(value and abs(value) >= 2**63 for value in values)
    return too_large or (len(kinds) > 1 and kinds <= {str, int, float, bool})
