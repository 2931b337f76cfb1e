"""Fetches a version's files and loads its model."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from mlflow.artifacts import download_artifacts
from safetensors import SafetensorError

from ktflow.errors import UserError
from ktflow.kt_models.tracer.mastery.tracer import MasteryTracer
from ktflow.registry import artifacts
from ktflow.registry.sample import require_same_predictions
from ktflow.registry.store import Store, open_store
from ktflow.registry.version import CHAMPION, FORMAT_VERSION, HELD_OUT, TRACER_FOLDER, Version

if TYPE_CHECKING:
    from ktflow.kt_models.tracer.tracer import Tracer


def load_tracer(workspace: Path | str = ".", model: str | int = CHAMPION) -> "Tracer":
    """A workspace's registered model. `model` is an alias, a version number or a model name."""
    store = open_store(workspace)
    return load_version(store, store.find(model))


def load_version(store: Store, version: Version, held_out: bool = False) -> "Tracer":
    """`held_out` asks for its copy that has not learnt from test students. A version without one has not either."""
    from ktflow.kt_models.tracer.tracer import Tracer  # noqa: PLC0415 (`kt mastery` is spared torch)

    with version_files(store, version) as folder, _damage_explained(version):
        tracer = Tracer.load(folder / TRACER_FOLDER)
        copy = Tracer.load(folder / HELD_OUT) if held_out and version.tags.get(HELD_OUT) == "true" else tracer
    require_same_predictions(version, tracer)
    return copy


def load_mastery(store: Store, version: Version) -> MasteryTracer:
    with version_files(store, version) as folder, _damage_explained(version):
        return MasteryTracer.load(folder / TRACER_FOLDER)


@contextmanager
def _damage_explained(version: Version) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"Cannot load {version}. {error}") from error
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise UserError(f"The files of {version} are damaged: {error}\nRestore them, or use another.") from error


@contextmanager
def version_files(store: Store, version: Version) -> Iterator[Path]:
    """A folder, to be read only, that holds the version's MLflow model, its `dvc.lock` and its `params.yaml`."""
    _require_known_format(version)
    if version.source.startswith(f"{artifacts.SCHEME}:"):
        folder = artifacts.local_path(version.source, store.database)
        if not folder.is_dir():
            raise UserError(f"The files of {version} are not in {folder}. Keep mlruns/ beside mlflow.db.")
        yield folder
        return

    if version.host_folder and not version.host_folder.is_dir():
        raise UserError(
            f"The files of {version} are not in {version.host_folder}: {store} holds only that path. "
            "Mount or copy the folder there, from the machine that registered it."
        )
    with tempfile.TemporaryDirectory(prefix="ktflow-") as download:
        with store.connect():
            path = download_artifacts(version.source, dst_path=download, tracking_uri=store.uri, registry_uri=store.uri)
        yield Path(path)


def _require_known_format(version: Version) -> None:
    found = version.tags.get("format_version", "")
    if not found.isdecimal():
        raise UserError(f"Version {version.number} was not registered by ktflow. Choose one from `kt versions`.")
    if int(found) > FORMAT_VERSION:
        raise UserError(
            f"Cannot load {version}: it has format version {found}, and this ktflow reads up to {FORMAT_VERSION}. "
            "Upgrade ktflow."
        )
