"""Reads a table or a query of a SQL database, a batch at a time. Cells become the text that a CSV would hold."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime, timedelta
from itertools import chain
from types import NoneType
from typing import Any

import polars as pl
import pyarrow as pa
import sqlalchemy as sql

from ktflow.errors import UserError, listed
from ktflow.interactions.cells import json_as_text
from ktflow.interactions.options import setting
from ktflow.system.databases import explained, open_engine

BATCH_ROWS = 50_000
STREAMED, AS_WRITTEN = {"stream_results": True}, {"no_parameters": True}


def read_database(url: str, table: str | None, query: str | None) -> Iterator[pa.Table]:
    """The first batch has no rows. All come from one read-only transaction."""
    with explained(url), ExitStack() as stack:
        engine = open_engine(url, read_only=True)
        stack.callback(engine.dispose)
        connection = stack.enter_context(engine.connect())
        if query:  # as it is written: SQLAlchemy would take `:x` for a parameter, and the driver `%`
            result = connection.exec_driver_sql(query.strip().rstrip(";"), execution_options=STREAMED | AS_WRITTEN)
        else:
            result = connection.execute(_select_all(connection, url, table), execution_options=STREAMED)
        names = list(result.keys())
        for rows in chain([[]], result.partitions(BATCH_ROWS)):
            columns = list(zip(*rows, strict=True)) or [()] * len(names)
            yield pa.table([_as_text(values).to_arrow() for values in columns], names)


def _select_all(connection: sql.Connection, url: str, wanted: str | None) -> sql.Select[Any]:
    """In the order of its primary key, so that the same rows always come in the same order."""
    inspector, (schema, _, name) = sql.inspect(connection), (wanted or "").rpartition(".")
    names = [*inspector.get_table_names(schema or None), *inspector.get_view_names(schema or None)]
    if not (found := [own for own in names if own == name] or [own for own in names if own.lower() == name.lower()]):
        problem = f"has no table {wanted!r}" if wanted else f"needs {setting('table', 'NAME')} or --query SQL"
        raise UserError(f"The database at {url} {problem}. Its tables and views: {listed(names, 20) or 'none'}.")
    key = inspector.get_pk_constraint(found[0], schema or None)["constrained_columns"]
    return (
        sql.select(sql.text("*"))
        .select_from(sql.table(found[0], schema=schema or None))
        .order_by(*map(sql.column, key))
    )


def _as_text(values: Sequence[Any]) -> pl.Series:
    """In SQLite, one column can mix types."""
    kinds = set(map(type, values)) - {NoneType}
    return pl.Series(values if kinds <= {str} else list(map(_cell_text, values)), dtype=pl.String)


def _cell_text(value: Any) -> str | None:
    match value:
        case None | bool() | dict():
            return json_as_text(value)
        case int() | str() | datetime():
            return str(value)
        case float():
            return None if value != value else str(value).removesuffix(".0")
        case list():
            return json_as_text([_cell_text(item) for item in value])
        case timedelta():
            return _cell_text(value.total_seconds())
        case bytes() | memoryview():
            return value.hex()
    return str(value)
