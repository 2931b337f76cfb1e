"""The data behind registered versions: bringing it back from DVC's cache, and pruning the cache around it."""

import shutil
from pathlib import Path

from ktflow.errors import UserError
from ktflow.registry.loading import version_files
from ktflow.registry.moves import former_champions, read_moves
from ktflow.registry.store import open_store
from ktflow.registry.version import CHAMPION, Version
from ktflow.system.files import written_whole
from ktflow.workspace.create import require_workspace
from ktflow.workspace.paths import LOCK, PARAMS, TABLE
from ktflow.workspace.run import sole_use


def restore_version(root: Path, wanted: str, out: Path) -> str:
    """Writes the version's table, params.yaml and dvc.lock to the new folder `out`."""
    require_workspace(root)
    out = out.resolve()
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out} already exists. Give --out a new or empty folder.")
    store = open_store(root)
    version = store.find(wanted)
    with version_files(store, version) as files, sole_use(root) as dvc:
        tables = {name: dvc.cached_file(md5) for name, md5 in _tables(version).items()}
        if None in tables.values():
            raise UserError(
                f"The table of {version} is in neither DVC's cache nor its default remote: it was pruned, or made in "
                "another workspace. Run `kt restore` there, or `dvc push` from there."
            )
        with written_whole(out) as draft:
            draft.mkdir()
            for name, source in (tables | {record: files / record for record in (PARAMS, LOCK)}).items():
                shutil.copyfile(str(source), draft / name)
    return f"Wrote {', '.join(tables)}, params.yaml and dvc.lock of {version} to {out}"


def _tables(version: Version) -> dict[str, str]:
    """The MD5 of its table and, if it is an update, of its parent's, each under the name that `kt restore` gives it."""
    tags = {Path(TABLE).name: "data_hash", "parent.parquet": "parent_data_hash"}
    return {name: version.tags[tag] for name, tag in tags.items() if tag in version.tags}


def prune_cache(root: Path, newest: int) -> str:
    """Keeps the tables of the `newest` versions, of those with an alias, and of the one a rollback would return to."""
    require_workspace(root)
    store = open_store(root)
    with sole_use(root) as dvc:
        champion = store.find(CHAMPION)  # refuses an empty registry, which may be the wrong one
        numbers = {*store.aliases().values(), *former_champions(read_moves(store), champion.number)[-1:]}
        kept = [*filter(None, map(store.numbered, numbers)), *(store.newest(newest) if newest else [])]
        removed = dvc.collect_garbage(md5 for version in kept for md5 in _tables(version).values())
    listed = ", ".join(map(str, sorted({version.number for version in kept})))
    return f"Removed {removed} files from DVC's cache. Kept the current outputs and the tables of versions {listed}."
