"""The `ktflow:` artifact scheme, which lets a moved or copied workspace find its models.

MLflow stores absolute locations. `ktflow:/old/place/mlruns/x` means `mlruns/x` beside whichever SQLite file is open.
pyproject.toml registers the scheme as an MLflow plugin, so it also holds in programs that only import `mlflow`.
"""

from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlparse

from ktflow.system.urls import SQLITE

SCHEME = "ktflow"
FOLDER = "mlruns"


def sqlite_uri(database: Path) -> str:
    return SQLITE + quote(database.as_posix(), safe="/:")


def sqlite_file(uri: str, folder: Path = Path()) -> Path | None:
    """A relative address counts from `folder`."""
    if not uri.startswith(SQLITE):
        return None
    return (folder / unquote(uri.removeprefix(SQLITE).partition("?")[0])).resolve()


def location_beside(database: Path) -> str:
    return f"{SCHEME}:{quote((database.parent / FOLDER).as_posix())}"


def local_path(location: str, database: Path | None) -> Path:
    written = unquote(urlparse(location).path)
    if database is None:
        return Path(written)
    return database.parent / FOLDER / f"{written}/".rpartition(f"/{FOLDER}/")[2]


def open_repository(artifact_uri: str, tracking_uri: str | None = None, registry_uri: str | None = None) -> Any:
    # MLflow loads its plugins while it is being imported, so it cannot be imported at the top.
    import mlflow
    from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

    database = sqlite_file(tracking_uri or registry_uri or mlflow.get_registry_uri())
    folder = local_path(artifact_uri, database if database and database.exists() else None)
    return LocalArtifactRepository(folder.as_uri())
