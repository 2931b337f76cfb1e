"""One run of a workspace's pipeline: alone in the workspace, and undone if a stage refuses its input."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from ktflow.errors import UserError
from ktflow.kt_models import model_names
from ktflow.system.files import replace_bytes
from ktflow.system.processes import Worker, WorkerKilledError
from ktflow.tasks.guard import ACCEPT_CHANGES
from ktflow.tasks.snapshot import FULL
from ktflow.workspace import paths
from ktflow.workspace.create import prepare_workspace
from ktflow.workspace.dvc_calls import Dvc, WorkspaceBusyError, open_dvc
from ktflow.workspace.erasure.erase import finish_erasure
from ktflow.workspace.params_file import Changes, changed_params
from ktflow.workspace.plan import checked_params
from ktflow.workspace.runner import DiskFullError, run_stage


@dataclass
class Run:
    root: Path
    dvc: Dvc
    worker: Worker  # runs every stage, so that the run pays for its imports once
    full: bool  # train afresh, even where DVC's cache has the result
    started: list[str] = field(default_factory=list)

    def stage(self, name: str) -> str | None:
        """Brings one stage up to date. Returns what it printed, or None if it already was."""
        forced = self.full and name.partition("@")[0] in ("snapshot", "pretrain", "train")
        if not (forced or self.dvc.stages[name].changed()):
            return None
        self.started.append(name)
        print(f"--- {name}", flush=True)
        printed: list[str] = []
        try:
            self.dvc.reproduce(name, lambda: printed.append(self.worker.call(run_stage, self.root, name)), forced)
        except WorkerKilledError as error:
            raise WorkerKilledError(f"The stage {name} stopped. {error} The next run resumes from there.") from None
        return "".join(printed)


@contextmanager
def sole_use(root: Path) -> Iterator[Dvc]:
    """The system frees the lock of a killed process, so there is never one to clear by hand."""
    try:
        held = FileLock(root / paths.LOCAL / "run.lock").acquire(blocking=False)
    except Timeout as error:
        raise WorkspaceBusyError(f"Another run is using {root}. Wait for it to end.") from error
    with held, open_dvc(root) as dvc:
        yield dvc


@contextmanager
def open_run(root: Path, changes: Changes, accept_changes: bool = False, full: bool = False) -> Iterator[Run]:
    """Checks the changes and writes them to params.yaml. The caller runs the stages."""
    model_names()  # finds users' models from the current folder, which DVC is about to leave
    prepare_workspace(root)
    switches = {name: "1" for name, on in {ACCEPT_CHANGES: accept_changes, FULL: full}.items() if on}
    with sole_use(root) as dvc, closing(Worker(switches)) as worker:
        text = worker.call(changed_params, root, changes)
        worker.call(checked_params, root, text)
        finish_erasure(root, dvc)
        records = (root / paths.PARAMS, root / paths.LOCK)
        before = {path: path.read_bytes() if path.exists() else None for path in records}
        replace_bytes(root / paths.PARAMS, text)
        run = Run(root, dvc, worker, full)
        try:
            yield run
        except (UserError, PermissionError) as error:
            if not isinstance(error, WorkerKilledError | DiskFullError) and "register" not in run.started:
                _undo(run, before)
                if before[root / paths.PARAMS] not in (None, text):
                    print("The run failed, so params.yaml is as it was. Give this run's options again.", flush=True)
            raise


def _undo(run: Run, before: dict[Path, bytes | None]) -> None:
    """What the run finished stays in DVC's cache, so no training is lost."""
    for path, content in before.items():
        if content is None:
            path.unlink(missing_ok=True)
        else:
            replace_bytes(path, content)
    run.dvc.check_out(run.started)
