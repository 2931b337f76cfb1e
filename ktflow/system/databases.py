"""Connections to SQL databases, through SQLAlchemy, and what to tell the user when they fail."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Engine, QueuePool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from ktflow.errors import UserError
from ktflow.system.urls import DATABASE_PASSWORD, sqlite_path

WAIT_SECONDS = 10  # for a connection, or for SQLite's lock


class DatabaseError(UserError):
    """The database failed, or refused a statement."""


def open_engine(url: str, read_only: bool = False) -> Engine:
    """Its errors quote no values, which may be students' ids. On SQLite, a writer must begin its own transactions."""
    if file := sqlite_path(url):
        if read_only and not file.is_file():
            raise UserError(f"The database {file} does not exist. Check the path.")
        address = f"{file.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}"
        settings: dict[str, Any] = {"timeout": WAIT_SECONDS, "isolation_level": None, "check_same_thread": False}
        return create_engine(
            "sqlite://",
            creator=lambda: sqlite3.connect(address, uri=True, **settings),
            poolclass=QueuePool,
            hide_parameters=True,
        )
    try:
        server = make_url(url.replace("postgres://", "postgresql://", 1)).set(
            password=os.environ.get(DATABASE_PASSWORD)
        )
        is_postgres = server.get_backend_name() == "postgresql"
        return create_engine(
            server,
            hide_parameters=True,
            pool_pre_ping=True,
            connect_args={"connect_timeout": WAIT_SECONDS} if is_postgres else {},
            execution_options={"postgresql_readonly": read_only} if is_postgres else {},
        )
    except ImportError as error:
        raise UserError(
            f"The database at {url} needs a driver: {error}. For PostgreSQL, install ktflow with its extra [postgres]."
        ) from None
    except (ArgumentError, ValueError) as error:
        raise UserError(f"{url} is no address that SQLAlchemy knows: {error}") from None


@contextmanager
def explained(url: str) -> Iterator[None]:
    try:
        yield
    except (SQLAlchemyError, sqlite3.Error) as error:
        reason = str(getattr(error, "orig", None) or error).strip().partition("\n")[0][:300]
        advice = f" Its password belongs in {DATABASE_PASSWORD}." * ("password" in reason)
        raise DatabaseError(f"The database at {url} failed: {reason}.{advice}") from None
