"""Every use of DVC's Python interface, most of which is not public. pyproject.toml pins its major version."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import networkx
import psutil
from dvc.dvcfile import Lockfile
from dvc.exceptions import DvcException
from dvc.repo import Repo, lock_repo
from dvc.stage.exceptions import StageCmdFailedError
from dvc_data.hashfile.gc import gc
from dvc_data.hashfile.hash_info import HashInfo

from ktflow.errors import UserError
from ktflow.workspace.disk import explain_full_disk, remove
from ktflow.workspace.layout import Layout


@contextmanager
def open_dvc(layout: Layout) -> Iterator["Dvc"]:
    """Holds DVC's lock, after clearing what a killed run has left. Refuses while another DVC command is running."""
    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        with chdir(layout.root), Repo(str(layout.root), _wait_for_lock=True) as repo, lock_repo(repo):
            _clear_dead_claims(layout)
            _set_aside_damaged_lock(layout, repo)
            yield Dvc(repo, layout)
    except UserError:
        raise
    except Exception as error:
        if reason := explain_full_disk(error, layout.root):
            raise UserError(reason) from error
        if isinstance(error, DvcException):
            raise UserError(f"DVC stopped in {layout.root}: {error}") from error
        raise


class Dvc:
    def __init__(self, repo: Repo, layout: Layout) -> None:
        self.repo = repo
        self.layout = layout

    @cached_property
    def stages(self) -> dict[str, Any]:
        """In running order: all models are trained before any report is replaced."""
        self.repo._reset()
        own = {stage: index for index, stage in enumerate(self.repo.stage.collect(self.layout.pipeline.name))}
        graph = self.repo.index.graph.subgraph(own).reverse()
        return {stage.addressing: stage for stage in networkx.lexicographical_topological_sort(graph, own.get)}

    def is_stale(self, name: str) -> bool:
        return self.stages[name].changed()

    def reproduce(self, name: str, environment: dict[str, str]) -> int:
        """Runs the stage, or restores its outputs from the cache. Returns its exit code."""
        try:
            with self.repo.scm_context(quiet=True):
                if self.stages[name].reproduce(run_env=environment):
                    self.stages[name].dump(update_pipeline=False)
        except StageCmdFailedError as error:
            # DVC's object now pairs the new inputs with the old outputs, which a second try would take for its result.
            self.stages[name] = self.repo.stage.load_one(self.layout.pipeline.name, name)
            return int(str(error).rpartition(" ")[2])  # DVC keeps the code only at the end of its message
        return 0

    def outputs(self, name: str) -> list[Path]:
        return [Path(out.fs_path) for out in self.stages[name].outs]

    def check_out(self, names: Iterable[str]) -> None:
        """Gives those stages the outputs that dvc.lock now records, and removes those that it does not."""
        for name in names:
            for output in self.outputs(name):
                remove(output)
        del self.stages
        if self.layout.lock.exists() and self.layout.params.exists():
            for name in self.stages.keys() & names:
                self.stages[name].checkout(force=True, allow_missing=True)

    def cached_file(self, md5: str) -> Path | None:
        """Fetched from the default remote if the cache lacks it."""
        path = Path(self.repo.cache.local.oid_to_path(md5))
        if not path.exists() and self.repo.config["core"].get("remote"):
            self.repo.cloud.pull([HashInfo("md5", md5)])
        return path if path.exists() else None

    def collect_garbage(self, keep: Iterable[str]) -> int:
        """Spares `keep`, the current outputs, and whatever a git commit or experiment refers to. Returns a count."""
        cache = self.repo.cache.local
        if not Path(cache.path).resolve().is_relative_to(self.layout.root):
            raise UserError(f"The cache {cache.path} may serve other projects too. Prune it with `dvc gc --projects`.")
        history = not self.repo.config["core"].get("no_scm") and not self.repo.scm.no_commits
        used = self.repo.used_objs(all_commits=history, all_experiments=history, force=True)
        return gc(cache, {HashInfo("md5", md5) for md5 in keep}.union(*used.values()))


def _clear_dead_claims(layout: Layout) -> None:
    """DVC's own clearing fails on a half-written file, on a zombie, and on a process id that has been reused."""
    claims = layout.local / "rwlock"
    with suppress(FileNotFoundError, ValueError):
        held = json.loads(claims.read_bytes())
        readers = [claim for path_claims in held.get("read", {}).values() for claim in path_claims]
        for claim in [*held.get("write", {}).values(), *readers]:
            with suppress(psutil.Error):
                process = psutil.Process(claim["pid"])
                started_before = process.create_time() < claims.stat().st_mtime + 1
                if started_before and process.status() != psutil.STATUS_ZOMBIE and process != psutil.Process():
                    raise UserError(f"Another run is using {layout.root} (process {process.pid}). Wait for it to end.")
    claims.unlink(missing_ok=True)


def _set_aside_damaged_lock(layout: Layout, repo: Repo) -> None:
    """DVC rewrites dvc.lock in place, so a kill can cut it short. The run cache brings back all that it recorded."""
    try:
        Lockfile(repo, str(layout.lock)).load()
    except DvcException:
        layout.lock.replace(layout.local / "dvc.lock.damaged")
        print(f"dvc.lock could not be read, so it will be rebuilt. The old one is in {layout.local}.")
