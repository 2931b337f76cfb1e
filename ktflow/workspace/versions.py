"""The data behind registered versions: bringing it back from DVC's cache, and pruning the cache around it."""

import shutil
from pathlib import Path

from ktflow.errors import UserError
from ktflow.registry.loading import version_files
from ktflow.registry.moves import former_champions, read_moves
from ktflow.registry.store import open_store
from ktflow.registry.version import CHAMPION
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
        table = dvc.cached_file(version.tags["data_hash"])
        if table is None:
            raise UserError(
                f"The table of {version} is in neither DVC's cache nor its default remote: it was pruned, or made in "
                "another workspace. Run `kt restore` there, or `dvc push` from there."
            )
        with written_whole(out) as draft:
            draft.mkdir()
            shutil.copyfile(table, draft / Path(TABLE).name)
            for record in (PARAMS, LOCK):
                shutil.copyfile(files / record, draft / record)
    return f"Wrote {Path(TABLE).name}, params.yaml and dvc.lock of {version} to {out}"


def prune_cache(root: Path, newest: int) -> str:
    """Keeps the tables of the `newest` versions, of those with an alias, and of the one a rollback would return to."""
    require_workspace(root)
    store = open_store(root)
    with sole_use(root) as dvc:
        champion = store.find(CHAMPION)  # refuses an empty registry, which may be the wrong one
        numbers = {*store.aliases().values(), *former_champions(read_moves(store), champion.number)[-1:]}
        kept = [*filter(None, map(store.numbered, numbers)), *(store.newest(newest) if newest else [])]
        removed = dvc.collect_garbage(version.tags["data_hash"] for version in kept if "data_hash" in version.tags)
    listed = ", ".join(map(str, sorted({version.number for version in kept})))
    return f"Removed {removed} files from DVC's cache. Kept the current outputs and the tables of versions {listed}."
