"""The data behind registered versions: bringing it back from DVC's cache, and pruning the cache around it."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from ktflow.errors import UserError
from ktflow.registry.catalog import open_catalog
from ktflow.registry.loading import version_files
from ktflow.registry.moves import former_champions, read_moves
from ktflow.registry.store import open_store
from ktflow.registry.version import CHAMPION
from ktflow.workspace.layout import Layout
from ktflow.workspace.run import require_workspace, sole_use


def restore_version(layout: Layout, wanted: str, out: Path) -> str:
    """Writes the version's table, params.yaml and dvc.lock to the new folder `out`."""
    require_workspace(layout)
    out = out.resolve()
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out} already exists. Give --out a new or empty folder.")
    store = open_store(layout.root)
    version = open_catalog(store).find(wanted)
    with version_files(store, version) as files, sole_use(layout) as dvc:
        table = dvc.cached_file(version.tags["data_hash"])
        if table is None:
            raise UserError(
                f"The table of {version} is in neither DVC's cache nor its default remote: it was pruned, or made in "
                "another workspace. Run `kt restore` there, or `dvc push` from there."
            )
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out.parent, prefix=".restoring-") as scratch:
            draft = Path(scratch) / out.name
            draft.mkdir()
            shutil.copyfile(table, draft / layout.table.name)
            for record in (layout.params, layout.lock):
                shutil.copyfile(files / record.name, draft / record.name)
            draft.replace(out)
    return f"Wrote {layout.table.name}, params.yaml and dvc.lock of {version} to {out}"


def prune_cache(layout: Layout, newest: int) -> str:
    """Keeps the tables of the `newest` versions, of those with an alias, and of the one a rollback would return to."""
    require_workspace(layout)
    store = open_store(layout.root)
    catalog = open_catalog(store)
    with sole_use(layout) as dvc:
        champion = catalog.find(CHAMPION)  # refuses an empty registry, which may be the wrong one
        numbers = {*catalog.aliases().values(), *former_champions(read_moves(store), champion.number)[-1:]}
        kept = [*filter(None, map(catalog.numbered, numbers)), *(catalog.newest(newest) if newest else [])]
        removed = dvc.collect_garbage(version.tags["data_hash"] for version in kept if "data_hash" in version.tags)
    listed = ", ".join(map(str, sorted({version.number for version in kept})))
    return f"Removed {removed} files from DVC's cache. Kept the current outputs and the tables of versions {listed}."
