"""Where a workspace's models are registered: `mlflow.db` in its folder, or the server in MLFLOW_TRACKING_URI."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from ktflow.errors import UserError

DEFAULT_NAME = "knowledge-tracer"
SQLITE = "sqlite:///"
LOCK_SECONDS = 600


def sqlite_uri(database: Path) -> str:
    return SQLITE + quote(database.as_posix(), safe="/:")


def sqlite_file(uri: str) -> Path | None:
    return Path(unquote(uri.removeprefix(SQLITE).partition("?")[0])).resolve() if uri.startswith(SQLITE) else None


@dataclass(frozen=True)
class Store:
    root: Path
    name: str = DEFAULT_NAME  # of the registered model
    tracking_uri: str = field(default_factory=lambda: os.environ.get("MLFLOW_TRACKING_URI", ""))

    @property
    def uri(self) -> str:
        return self.tracking_uri or sqlite_uri(self.root.resolve() / "mlflow.db")

    @property
    def database(self) -> Path | None:
        """The SQLite file, or None for a server."""
        return sqlite_file(self.uri)

    def __str__(self) -> str:
        """For messages, so without a password."""
        return str(self.database or re.sub(r"//.*@", "//", self.uri))

    def private_folder(self) -> Path:
        """For what must stay on this machine, out of both git and MLflow."""
        folder = self.root / ".registry"
        folder.mkdir(exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
        return folder

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One writer at a time, such as a nightly run and a rollback. The system frees a killed writer's lock."""
        from filelock import FileLock, Timeout

        try:
            held = FileLock(self.private_folder() / "lock", is_singleton=True).acquire(timeout=LOCK_SECONDS)
        except Timeout as error:
            raise UserError(f"Another command is writing to the registry of {self.root}. Wait for it.") from error
        with held:
            yield


def open_store(workspace: Path | str) -> Store:
    """The store of a workspace, under the name that its params.yaml gives."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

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
