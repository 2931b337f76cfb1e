"""Erases the students on a workspace's list. Each step can be repeated, so the next call finishes a killed one."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from ktflow.interactions.forgotten import Forgotten
from ktflow.interactions.store import AnswerStore
from ktflow.registry.store import open_store
from ktflow.system.files import remove, replace_bytes
from ktflow.system.hashes import file_hash, value_hash
from ktflow.workspace import paths
from ktflow.workspace.dvc_calls import Dvc
from ktflow.workspace.erasure import files
from ktflow.workspace.erasure.logs import clear_prefect_logs
from ktflow.workspace.params_file import store_address

ERASED = f"{paths.LOCAL}/ktflow_erased"  # a hash of the list, as of the last erasure that ended on this machine
CACHE = ".dvc/cache/files/md5"
TABLE_TAGS = ("data_hash", "parent_data_hash")  # of a version: the MD5 of a table in DVC's cache
ALL_VERSIONS = 10_000


@contextmanager
def existing_store(root: Path) -> Iterator[AnswerStore | None]:
    with closing(AnswerStore(store_address(root), root)) as store:
        yield store if store.exists() else None


def list_forgotten(root: Path, students: list[str]) -> Forgotten:
    """Adds them to the workspace's list, with those whom a service elsewhere has put on the store's."""
    with FileLock(root / paths.LOCAL / "forgotten.lock"), existing_store(root) as store:
        forgotten = (Forgotten.read(root) | (store.forgotten() if store else Forgotten())).plus(students)
        if forgotten:
            forgotten.write(root)
    return forgotten


def finish_erasure(root: Path, dvc: Dvc) -> None:
    """One that was killed, or asked for over HTTP, or made in another copy of the workspace."""
    forgotten = list_forgotten(root, [])
    done = (root / ERASED).read_text() if (root / ERASED).exists() else ""
    if forgotten and done != value_hash(sorted(forgotten.entries)):
        print("Erasing the students who have been forgotten.", flush=True)
        erase(root, dvc, forgotten)


def erase(root: Path, dvc: Dvc, forgotten: Forgotten) -> None:
    with existing_store(root) as store:
        if store:
            store.forget(forgotten)
            store.compact()
    for path in [
        *(root / name for name in files.FOLDERS),
        *(p for name in files.LEFT_BY_KILLS for p in root.glob(name)),
    ]:
        remove(path)
    if any(files.held_objects((root / paths.TRIALS).rglob("*.parquet"), forgotten)):
        remove(root / paths.TRIALS)
    for path, rows in files.held_tables(root, forgotten).items():
        files.write_without(path, list(rows), path)
    files.mend_records(root, forgotten)
    clear_prefect_logs(root)
    _erase_from_cache(root, forgotten)
    # A refused run puts back what DVC has recorded, and the guard needs the last table to refuse the next one too.
    dvc.record_as_they_are(
        {path for name in (*files.TABLES, paths.ACCOUNT, paths.ACCEPTED) for path in root.glob(name)}
    )
    replace_bytes(root / ERASED, value_hash(sorted(forgotten.entries)).encode())


def cached_copies(root: Path, forgotten: Forgotten) -> list[Path]:
    return list(files.held_objects((root / CACHE).glob("*/*"), forgotten))


def _erase_from_cache(root: Path, forgotten: Forgotten) -> None:
    """A version's table is cached again without them, so that `kt restore` still works."""
    held = {path.parent.name + path.name: path for path in cached_copies(root, forgotten)}
    registry, renamed = open_store(root), dict[str, str]()
    for version in registry.newest(ALL_VERSIONS) if held else []:
        for tag in TABLE_TAGS:
            if (md5 := version.tags.get(tag, "")) in held:
                renamed[md5] = renamed.get(md5) or _cached_without(root, held[md5], forgotten)
                with registry.connect() as client:
                    client.set_model_version_tag(registry.name, str(version.number), tag, renamed[md5])
    for path in held.values():
        path.unlink(missing_ok=True)


def _cached_without(root: Path, table: Path, forgotten: Forgotten) -> str:
    files.write_without(table, list(files.rows_of(table, forgotten)), draft := root / paths.DRAFTS / "table.parquet")
    md5 = file_hash(draft, "md5")
    (place := root / CACHE / md5[:2] / md5[2:]).parent.mkdir(exist_ok=True)
    shutil.move(draft, place)
    place.chmod(0o444)  # as DVC keeps them
    return md5
