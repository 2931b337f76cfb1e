"""Keeps each step's output in the workspace, under a hash of all that it depends on."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ktflow.workspace.disk import remove
from ktflow.workspace.layout import Layout

COST = "cost.json"


@dataclass(frozen=True)
class Cache:
    root: Path

    @classmethod
    def of(cls, workspace: Path, relative: bool = False) -> "Cache":
        return cls(Layout(workspace, relative).work / ".experiments")  # git and DVC both pass over this folder

    def folder(self, step: str, key: str) -> Path:
        """It exists only once it is complete."""
        return self.root / step / key

    def make(self, step: str, key: str, build: Callable[[Path, Path], object]) -> Path:
        """Calls `build(out, scratch)` unless the folder exists. `scratch` outlasts an interruption.

        Of several processes that need the same step, one builds it and the others wait.
        """
        folder = self.folder(step, key)
        if folder.exists():
            return folder
        with self.lock(f"{step}-{key}"):
            if not folder.exists():
                unfinished = self.root / "unfinished" / f"{step}-{key}"
                draft, scratch = unfinished / "out", unfinished / "scratch"
                remove(draft)
                scratch.mkdir(parents=True, exist_ok=True)
                wall, cpu = time.perf_counter(), time.process_time()
                build(draft, scratch)
                cost = {"wall_seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
                (draft / COST).write_text(json.dumps(cost))
                folder.parent.mkdir(exist_ok=True)
                draft.rename(folder)
                remove(unfinished)
        return folder

    def lock(self, name: str) -> FileLock:
        """The system frees the lock of a killed process."""
        return FileLock(self.root / "locks" / name)
