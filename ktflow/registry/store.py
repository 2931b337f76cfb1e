"""Where a workspace's models are registered: `mlflow.db` in its folder, or the server in MLFLOW_TRACKING_URI."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from ktflow.errors import UserError, without_password
from ktflow.registry.artifacts import sqlite_file, sqlite_uri
from ktflow.registry.connection import explained, require_reachable, store_address
from ktflow.registry.version import DEFAULT_NAME, Version
from ktflow.system.files import written_whole

LOCK_SECONDS = 600
SETTINGS = {
    # A busy server gets about 15 s. MLflow repeats a write only if that cannot create a second run or version.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "4",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_UV_AUTO_DETECT": "false",  # it would store the lock file of whatever project is in the current folder
}

# MLflow tells of each table that it creates, and logs a traceback for a database error before it raises it.
logging.getLogger("mlflow.store.db.utils").addFilter(lambda line: line.levelno > logging.INFO and not line.exc_info)


@dataclass(frozen=True)
class Store:
    """One that does not exist yet reads as empty, and is created by the first `connect`."""

    root: Path
    name: str = DEFAULT_NAME  # of the registered model
    tracking_uri: str = field(default_factory=store_address)

    @property
    def uri(self) -> str:
        if self.database is None:
            return self.tracking_uri
        return sqlite_uri(self.database) + "".join(self.tracking_uri.partition("?")[1:])

    @property
    def database(self) -> Path | None:
        """The SQLite file, or None for a server. A relative address counts from the workspace, for every command."""
        return sqlite_file(self.tracking_uri, self.root) if self.tracking_uri else self.root.resolve() / "mlflow.db"

    def __str__(self) -> str:
        return str(self.database or without_password(self.uri))

    @contextmanager
    def connect(self) -> Iterator[MlflowClient]:
        """MLflow's client, set to fail within seconds and with a message."""
        os.environ.update(SETTINGS | {name: os.environ[name] for name in SETTINGS if name in os.environ})
        with explained(self.uri):
            if self.database is None:
                require_reachable(self.uri)
            elif not self.database.exists():
                with written_whole(self.database) as draft:  # MLflow's migrations cannot resume after a kill
                    MlflowClient(sqlite_uri(draft), sqlite_uri(draft)).search_experiments()
            yield MlflowClient(self.uri, self.uri)

    def private_folder(self) -> Path:
        """For what must stay on this machine, out of both git and MLflow."""
        folder = self.root / ".registry"
        if not (folder / ".gitignore").exists():
            folder.mkdir(exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
        return folder

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One writer at a time, such as a nightly run and a rollback. The system frees a killed writer's lock."""
        try:
            held = FileLock(self.private_folder() / "lock", is_singleton=True).acquire(timeout=LOCK_SECONDS)
        except Timeout as error:
            raise UserError(f"Another command is writing to the registry of {self.root}. Wait for it.") from error
        with held:
            yield

    def aliases(self) -> dict[str, int]:
        model = self._get("get_registered_model", self.name)
        return {alias: int(number) for alias, number in model.aliases.items()} if model else {}

    def tags(self) -> dict[str, str]:
        """Of the registered model itself."""
        model = self._get("get_registered_model", self.name)
        return dict(model.tags) if model else {}

    def numbered(self, number: int) -> Version | None:
        found = self._get("get_model_version", self.name, str(number))
        return found and Version.of(found)

    def aliased(self, alias: str) -> Version | None:
        number = self.aliases().get(alias)
        return None if number is None else self.numbered(number)

    def newest(self, count: int, **tags: str) -> list[Version]:
        """Of those that have the tags, newest first."""
        wanted = " AND ".join([f"name = {self.name!r}", *(f"tags.{key} = {value!r}" for key, value in tags.items())])
        return list(map(Version.of, self._get("search_model_versions", wanted, count, ["version_number DESC"]) or []))

    def find(self, wanted: str | int) -> Version:
        """By alias, by number, or by model name (its newest version)."""
        wanted, version = str(wanted), None
        if number := re.fullmatch(r"v?([0-9]{1,9})", wanted):
            version = self.numbered(int(number[1]))
        elif re.fullmatch(r"[\w-]+", wanted):
            version = self.aliased(wanted) or next(iter(self.newest(1, model=wanted)), None)
        if version:
            return version
        recent = self.newest(50)
        if not recent:
            raise UserError(
                f"No model named {self.name} is registered in {self}. "
                "Train one with `kt run`, or point --workspace at the folder where you did."
            )
        names = [*sorted(self.aliases()), *sorted({version.model for version in recent})]
        raise UserError(
            f"{self.name} has no version, alias or model {wanted!r}. "
            f"Give one of {', '.join(names)}, or a number from `kt versions`."
        )

    def _get(self, method: str, *arguments: Any) -> Any:
        """What that method of the client returns, or None if the store lacks it."""
        if self.database and not self.database.exists():
            return None
        with self.connect() as client:
            try:
                return getattr(client, method)(*arguments)
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
                return None


def open_store(workspace: Path | str) -> Store:
    """The store of a workspace, under the name that its params.yaml gives."""
    root = Path(workspace).resolve()
    if not root.is_dir():
        raise UserError(f"There is no workspace at {root}. Check --workspace.")
    params = root / "params.yaml"
    if not params.exists():
        return Store(root)
    try:
        section = (YAML(typ="safe").load(params) or {}).get("registry") or {}
        return Store(root, str(section.get("name", DEFAULT_NAME)))
    except (YAMLError, AttributeError) as error:
        raise UserError(f"Cannot read registry.name from {params}. Mend the file.\n{error}") from error
