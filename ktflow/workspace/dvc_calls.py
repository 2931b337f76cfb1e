"""Every use of DVC's Python interface, most of which is not public. pyproject.toml pins its major version."""

import json
import logging
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import chdir, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import networkx
import psutil
from dvc.dvcfile import Lockfile
from dvc.exceptions import DvcException
from dvc.repo import Repo, lock_repo
from dvc.stage.cache import RunCacheNotFoundError
from dvc.stage.decorators import rwlocked, unlocked_repo
from dvc_data.hashfile.gc import gc
from dvc_data.hashfile.hash_info import HashInfo

from ktflow.errors import UserError
from ktflow.system.files import explain_full_disk, remove
from ktflow.workspace import paths


class WorkspaceBusyError(UserError):
    """Another command is using it."""


@contextmanager
def open_dvc(root: Path) -> Iterator["Dvc"]:
    """Holds DVC's lock, after clearing what a killed run has left. Refuses while another DVC command is running."""
    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        with chdir(root), Repo(str(root), _wait_for_lock=True) as repo, lock_repo(repo):
            _clear_dead_claims(root)
            _set_aside_damaged_lock(root, repo)
            yield Dvc(repo, root)
    except UserError:
        raise
    except Exception as error:
        if reason := explain_full_disk(error, root):
            raise UserError(reason) from error
        if isinstance(error, DvcException):
            raise UserError(f"DVC stopped in {root}: {error}") from error
        raise


class Dvc:
    def __init__(self, repo: Repo, root: Path) -> None:
        self.repo = repo
        self.root = root

    @cached_property
    def stages(self) -> dict[str, Any]:
        """In running order: all models are trained before any report is replaced."""
        self.repo._reset()
        own = {stage: index for index, stage in enumerate(self.repo.stage.collect(paths.PIPELINE))}
        graph = self.repo.index.graph.subgraph(own).reverse()
        return {stage.addressing: stage for stage in networkx.lexicographical_topological_sort(graph, own.get)}

    def reproduce(self, name: str, run: Callable[[], object], force: bool = False) -> None:
        """Restores the stage's outputs from the cache or, in place of its command, calls `run`. Then records them."""
        stage = self.repo.stage.load_one(paths.PIPELINE, name)  # anew: a failed try pairs new inputs with old outputs
        with self.repo.scm_context(quiet=True):
            if " kt stage " in str(stage.cmd):
                _run_in_place_of_command(stage, run, force)
            else:  # a stage that the user added. DVC runs it through $SHELL, and a service account's may refuse
                os.environ["SHELL"] = re.sub(r".*/(nologin|false)$", "/bin/sh", os.environ.get("SHELL", "/bin/sh"))
                stage.reproduce()
            stage.dump(update_pipeline=False)

    def check_out(self, names: Iterable[str]) -> None:
        """Gives those stages the outputs that dvc.lock now records, and removes those that it does not."""
        for name in names:
            for out in self.stages[name].outs:
                remove(Path(out.fs_path))
        vars(self).pop("stages", None)  # read anew
        if (self.root / paths.LOCK).exists() and (self.root / paths.PARAMS).exists():
            for name in self.stages.keys() & names:
                self.stages[name].checkout(force=True, allow_missing=True)

    def record_as_they_are(self, files: Collection[Path]) -> None:
        """Caches and records those outputs after an edit. Their stages' inputs stay as recorded, so those rerun."""
        if (self.root / paths.LOCK).exists() and (self.root / paths.PARAMS).exists():
            for stage in self.stages.values():
                if edited := [out for out in stage.outs if Path(out.fs_path) in files and out.hash_info and out.exists]:
                    for out in edited:
                        out.save()
                        out.commit()
                    stage.dump(update_pipeline=False)
            del self.stages  # read anew

    def cached_file(self, md5: str) -> Path | None:
        """Fetched from the default remote if the cache lacks it."""
        path = Path(self.repo.cache.local.oid_to_path(md5))
        if not path.exists() and self.repo.config["core"].get("remote"):
            self.repo.cloud.pull([HashInfo("md5", md5)])
        return path if path.exists() else None

    def collect_garbage(self, keep: Iterable[str]) -> int:
        """Spares `keep`, the current outputs, and whatever a git commit or experiment refers to. Returns a count."""
        cache = self.repo.cache.local
        if not Path(cache.path).resolve().is_relative_to(self.root):
            raise UserError(f"The cache {cache.path} may serve other projects too. Prune it with `dvc gc --projects`.")
        history = not self.repo.config["core"].get("no_scm") and not self.repo.scm.no_commits
        used = self.repo.used_objs(all_commits=history, all_experiments=history, force=True)
        return gc(cache, {HashInfo("md5", md5) for md5 in keep}.union(*used.values()))


def recorded_outputs(root: Path) -> Iterator[tuple[str, str]]:
    """Each output file in dvc.lock, and its MD5. A folder stands for its files if the cache lacks their list."""
    if (root / ".dvc").is_dir() and (root / paths.LOCK).is_file():
        with suppress(DvcException), Repo(str(root)) as repo:
            stages = Lockfile(repo, str(root / paths.LOCK)).load().get("stages", {})
            own = (stage for stage in stages.values() if " kt stage " in stage["cmd"])
            for out in (out for stage in own for out in stage.get("outs", ())):
                listing = Path(repo.cache.local.oid_to_path(out["md5"]))
                if listing.suffix == ".dir" and listing.exists():
                    yield from ((f"{out['path']}/{f['relpath']}", f["md5"]) for f in json.loads(listing.read_bytes()))
                else:
                    yield out["path"], out["md5"]


@rwlocked(read=["deps"], write=["outs"])  # type: ignore[untyped-decorator]
def _run_in_place_of_command(stage: Any, run: Callable[[], object], force: bool) -> None:
    """The steps of DVC's `Stage.run`."""
    stage.remove_outs()
    if force or not _restored(stage):
        stage.save_deps()
        unlocked_repo(lambda _: run())(stage)
    stage.save()
    stage.commit()


def _restored(stage: Any) -> bool:
    try:
        stage.repo.stage_cache.restore(stage)
    except RunCacheNotFoundError:
        return False
    return True


def _clear_dead_claims(root: Path) -> None:
    """DVC's own clearing fails on a half-written file, on a zombie, and on a process id that has been reused."""
    claims = root / paths.LOCAL / "rwlock"
    with suppress(FileNotFoundError, ValueError):
        held = json.loads(claims.read_bytes())
        readers = [claim for path_claims in held.get("read", {}).values() for claim in path_claims]
        for claim in [*held.get("write", {}).values(), *readers]:
            with suppress(psutil.Error):
                process = psutil.Process(claim["pid"])
                started_before = process.create_time() < claims.stat().st_mtime + 1
                if started_before and process.status() != psutil.STATUS_ZOMBIE and process != psutil.Process():
                    raise WorkspaceBusyError(
                        f"Another run is using {root} (process {process.pid}). Wait for it to end."
                    )
    claims.unlink(missing_ok=True)


def _set_aside_damaged_lock(root: Path, repo: Repo) -> None:
    """DVC rewrites dvc.lock in place, so a kill can cut it short. The run cache brings back all that it recorded."""
    try:
        Lockfile(repo, str(root / paths.LOCK)).load()
    except DvcException:
        (root / paths.LOCK).replace(root / paths.LOCAL / "dvc.lock.damaged")
        print(f"dvc.lock could not be read, so it will be rebuilt. The old one is in {root / paths.LOCAL}.")
