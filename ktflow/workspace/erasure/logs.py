"""Takes students' ids out of the logs that earlier releases sent to a workspace's own Prefect server."""

import sqlite3
from contextlib import closing
from pathlib import Path

from ktflow.interactions.account import without_students
from ktflow.system.databases import WAIT_SECONDS, explained

DATABASE = ".prefect/prefect.db"
MESSAGES = {
    "log": ["message"],
    "flow_run_state": ["message"],
    "task_run_state": ["message"],
    "events": ["resource", "payload"],
}


def clear_prefect_logs(root: Path) -> None:
    if not (path := root / DATABASE).exists():
        return
    with explained(str(path)), closing(sqlite3.connect(path, WAIT_SECONDS, isolation_level=None)) as database:
        database.create_function("cleared", 1, lambda text: without_students(text) if isinstance(text, str) else text)
        for table, columns in MESSAGES.items():
            for column in columns:
                database.execute(f"UPDATE {table} SET {column} = cleared({column}) WHERE {column} != cleared({column})")
        database.execute("VACUUM")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
