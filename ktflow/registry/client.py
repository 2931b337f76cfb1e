"""MLflow's client, set to fail within seconds and with a message. Importing it takes a second or more."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from ktflow.errors import UserError
from ktflow.registry.store import Store, sqlite_uri

SETTINGS = {
    # MLflow's own defaults retry a dead server for minutes, and a retried request can create a version twice.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_UV_AUTO_DETECT": "false",  # it would store the lock file of whatever project is in the current folder
}


@contextmanager
def connect(store: Store) -> Iterator[MlflowClient]:
    for setting, value in SETTINGS.items():
        os.environ.setdefault(setting, value)
    try:
        if store.database and not store.database.exists():
            _create_database(store.database)
        yield MlflowClient(store.uri, store.uri)
    except (MlflowException, SQLAlchemyError) as error:
        raise UserError(_explain(store, error)) from error


def is_missing(error: MlflowException) -> bool:
    return error.error_code == "RESOURCE_DOES_NOT_EXIST"


def _create_database(database: Path) -> None:
    """Builds it under another name: MLflow's migrations cannot resume if they are interrupted."""
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.WARNING)
    with tempfile.TemporaryDirectory(dir=database.parent, prefix=".mlflow-") as folder:
        (Path(folder) / ".gitignore").write_text("*\n")
        draft = Path(folder) / database.name
        MlflowClient(sqlite_uri(draft), sqlite_uri(draft)).search_experiments()
        draft.replace(database)


def _explain(store: Store, error: BaseException) -> str:
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    reason = (str(error) or type(error).__name__).splitlines()[0][:300]
    if store.database:
        advice = "Check the file and the free disk space"
    else:
        advice = "Check that the server is up and that MLFLOW_TRACKING_URI and its credentials are right"
    return f"The MLflow store at {store} failed: {reason}\n{advice}, then repeat the command. No training is lost."
