"""One run of a workspace's pipeline: alone in the workspace, and undone if a stage refuses its input."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from ktflow.errors import UserError
from ktflow.workspace.create import LAUNCHER_FOLDER, prepare_workspace
from ktflow.workspace.disk import replace_bytes
from ktflow.workspace.dvc_calls import Dvc, open_dvc
from ktflow.workspace.guard import ALLOW_SHRINK
from ktflow.workspace.layout import Layout
from ktflow.workspace.params_file import Changes, changed_params
from ktflow.workspace.plan import make_plan
from ktflow.workspace.runner import DISK_FULL, IO_FAILED, RECORD, REFUSED

LAST_STAGE = "register"


class StageFailed(UserError):
    def __init__(self, stage: str, code: int, reason: str) -> None:
        ending = f"was killed by signal {-code}, perhaps for lack of memory" if code < 0 else f"exited with code {code}"
        super().__init__(reason or f"The stage {stage} {ending}. The next run resumes from there.")
        self.stage, self.code, self.reason = stage, code, reason

    def __reduce__(self) -> tuple[type, tuple[str, int, str]]:
        return type(self), (self.stage, self.code, self.reason)

    @property
    def may_pass(self) -> bool:
        """Whether the same stage may succeed if tried again: its process was killed, or a read failed."""
        return self.code < 0 or self.code == IO_FAILED


@dataclass
class Run:
    layout: Layout
    dvc: Dvc
    environment: dict[str, str]  # for the stages
    started: list[str] = field(default_factory=list)

    def stage(self, name: str) -> str | None:
        """Brings one stage up to date. Returns what it printed, or None if it already was."""
        if not self.dvc.is_stale(name):
            return None
        self.started.append(name)
        print(f"--- {name}", flush=True)
        with tempfile.TemporaryDirectory(prefix="ktflow-") as folder:
            record = Path(folder) / "record.json"
            code = self.dvc.reproduce(name, {**self.environment, RECORD: str(record)})
            told = json.loads(record.read_bytes() or "{}") if record.exists() else {}
        if code == 130:  # Ctrl-C, which DVC leaves to the stage
            raise KeyboardInterrupt
        if code == DISK_FULL and not told:  # it had no room for its record, so it has printed the reason itself
            told = {"reason": f"The stage {name} stopped for lack of disk space."}
        if code:
            raise StageFailed(name, code, told.get("reason", ""))
        return told.get("printed", "")


@contextmanager
def sole_use(layout: Layout) -> Iterator[Dvc]:
    """The system frees the lock of a killed process, so there is never one to clear by hand."""
    try:
        held = FileLock(layout.local / "run.lock").acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"Another run is using {layout.root}. Wait for it to end.") from error
    with held, open_dvc(layout) as dvc:
        yield dvc


@contextmanager
def open_run(layout: Layout, changes: Changes, allow_shrink: bool = False) -> Iterator[Run]:
    """Checks the changes and writes them to params.yaml. The caller runs the stages."""
    prepare_workspace(layout)
    with sole_use(layout) as dvc:
        text = changed_params(layout, changes)
        plan = make_plan(layout, text)
        before = {path: path.read_bytes() if path.exists() else None for path in (layout.params, layout.lock)}
        replace_bytes(layout.params, text)
        plan.save(layout)
        environment = {"PATH": os.pathsep.join([LAUNCHER_FOLDER, *os.get_exec_path()]), "DVC_ROOT": str(layout.root)}
        run = Run(layout, dvc, environment | ({ALLOW_SHRINK: "1"} if allow_shrink else {}))
        try:
            yield run
        except StageFailed as failure:
            if failure.code == REFUSED and failure.stage != LAST_STAGE:
                _undo(run, before)
            raise


def _undo(run: Run, before: dict[Path, bytes | None]) -> None:
    """What the run finished stays in DVC's cache, so no training is lost."""
    for path, content in before.items():
        if content is None:
            path.unlink(missing_ok=True)
        else:
            replace_bytes(path, content)
    run.dvc.check_out(run.started)


def init_workspace(layout: Layout) -> None:
    prepare_workspace(layout)
    if not layout.params.exists():
        replace_bytes(layout.params, changed_params(layout, Changes()))


def require_workspace(layout: Layout) -> None:
    """For commands that must not make a workspace out of a mistyped folder."""
    if not (layout.params.exists() and layout.pipeline.exists()):
        raise UserError(f"There is no workspace at {layout.root}. Check --workspace, or make one with `kt run`.")
    prepare_workspace(layout)
