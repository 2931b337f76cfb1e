"""Reads an embedded store's tables directly, in a millisecond; MLflow's client takes seconds to start.

That keeps an idle `dvc repro` and `kt predict` quick. A test holds it to the answers of MLflow's client.
"""

import sqlite3
from contextlib import closing
from typing import Any

from ktflow.errors import UserError
from ktflow.registry.catalog import Catalog
from ktflow.registry.version import Version

VERSIONS = (
    "SELECT version, run_id, source FROM model_versions WHERE name = :name AND current_stage != 'Deleted_Internal'"
)
TAGS = "FROM model_version_tags WHERE name = :name"


class SqliteCatalog(Catalog):
    def aliases(self) -> dict[str, int]:
        return dict(self._rows("SELECT alias, version FROM registered_model_aliases WHERE name = :name"))

    def tags(self) -> dict[str, str]:
        return dict(self._rows("SELECT key, value FROM registered_model_tags WHERE name = :name"))

    def numbered(self, number: int) -> Version | None:
        return next(iter(self._versions(f"{VERSIONS} AND version = :number", number=number)), None)

    def newest(self, count: int, tag: tuple[str, str] | None = None) -> list[Version]:
        key, value = tag or (None, None)
        having = f"AND version IN (SELECT version {TAGS} AND key = :key AND value = :value)" if tag else ""
        query = f"{VERSIONS} {having} ORDER BY version DESC LIMIT :count"
        return self._versions(query, key=key, value=value, count=count)

    def _versions(self, query: str, **values: object) -> list[Version]:
        tags = f"SELECT key, value {TAGS} AND version = :number"
        return [
            Version(number, run_id or "", source, dict(self._rows(tags, number=number)))
            for number, run_id, source in self._rows(query, **values)
        ]

    def _rows(self, query: str, **values: object) -> list[Any]:
        database = self.store.database
        if database is None or not database.exists():
            return []
        try:
            # Not read-only: after a killed writer, SQLite must roll its journal back before it can read.
            with closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True, timeout=20)) as connection:
                return connection.execute(query, {"name": self.store.name, **values}).fetchall()
        except sqlite3.Error as error:
            raise UserError(
                f"Cannot read the MLflow store {database}: {error}. "
                "Restore it from a backup, or move it aside and `kt run` will register into a new one."
            ) from error
