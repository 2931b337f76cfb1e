"""Reaching an MLflow store: its address, whether it answers, and what to tell the user when it fails."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from mlflow.exceptions import MlflowException
from mlflow.store.db.db_types import DATABASE_ENGINES
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request
from requests import RequestException
from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import SQLAlchemyError

from ktflow.errors import UserError, without_password
from ktflow.registry.artifacts import sqlite_file

BUSY = ("TEMPORARILY_UNAVAILABLE", "REQUEST_LIMIT_EXCEEDED", "RESOURCE_EXHAUSTED")  # MLflow's names for 503 and 429


class StoreBusyError(UserError):
    """The command may succeed if it is repeated."""


def store_address() -> str:
    """Empty for the workspace's own. Runs and versions share a store: a server takes a version only of its own runs."""
    tracking, registry = (os.environ.get(f"MLFLOW_{kind}_URI", "") for kind in ("TRACKING", "REGISTRY"))
    if tracking and registry and tracking.rstrip("/") != registry.rstrip("/"):
        raise UserError(
            f"MLFLOW_TRACKING_URI is {without_password(tracking)} and MLFLOW_REGISTRY_URI is "
            f"{without_password(registry)}, but ktflow keeps runs and versions in one store. Unset one of them."
        )
    return tracking or registry


def is_database(uri: str) -> bool:
    return uri.partition(":")[0].partition("+")[0] in DATABASE_ENGINES


def require_reachable(uri: str) -> None:
    """Any reply will do. MLflow would try a dead server as often as a busy one, and a dead database for 100 s."""
    if uri.startswith(("http://", "https://")):
        http_request(get_default_host_creds(uri), "/health", "GET", max_retries=0, raise_on_status=False)
    elif is_database(uri):
        try:
            create_engine(uri, poolclass=NullPool).connect().close()
        except ImportError as error:
            raise UserError(f"The MLflow store at {without_password(uri)} needs a driver: {error}.") from None


@contextmanager
def explained(uri: str) -> Iterator[None]:
    """Turns the store's failures into messages."""
    try:
        yield
    except (MlflowException, SQLAlchemyError, RequestException) as error:
        busy = getattr(error, "error_code", "") in BUSY or bool(re.search(r"too many (429|503) error", str(error)))
        raise (StoreBusyError if busy else UserError)(_message(uri, error)) from error


def _message(uri: str, error: BaseException) -> str:
    file = sqlite_file(uri)
    if "out-of-date database schema" in str(error):
        return (
            f"The MLflow store at {file or without_password(uri)} has the schema of another version of MLflow.\n"
            f"If that was older, back the store up and run `mlflow db upgrade {shlex.quote(without_password(uri))}`. "
            "If it was newer, upgrade MLflow. No training is lost."
        )
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    reason = without_password((str(error) or type(error).__name__).splitlines()[0])[:300]
    if file:
        advice = "Check the free disk space and the file (or move it aside, and `kt run` registers into a new one)"
    else:
        advice = "Check that the server is up and that MLFLOW_TRACKING_URI and its credentials are right"
    return (
        f"The MLflow store at {file or without_password(uri)} failed: {reason}\n"
        f"{advice}, then repeat the command. No training is lost."
    )
