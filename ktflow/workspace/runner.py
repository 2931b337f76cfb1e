"""`kt stage`: runs one stage, and moves its outputs into place only once they are complete."""

import fcntl
import io
import json
import logging
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

from ktflow.errors import UserError
from ktflow.orphans import end_with_parent
from ktflow.workspace.disk import explain_full_disk, remove
from ktflow.workspace.layout import Layout
from ktflow.workspace.stages import MODEL_STAGES, SHARED_STAGES, Job

# Exit codes, which tell the flow whether to undo the run or to try again.
REFUSED = os.EX_DATAERR
DISK_FULL = os.EX_CANTCREAT
IO_FAILED = os.EX_IOERR

RECORD = "KT_STAGE_RECORD"  # names a file for what the stage printed and why it failed, which the flow reads


class Tee(io.StringIO):
    def __init__(self) -> None:
        super().__init__()
        self.shown = sys.stdout

    def write(self, text: str) -> int:
        print(text, end="", file=self.shown, flush=True)
        return super().write(text)


def run_stage(layout: Layout, address: str) -> int:
    """Returns the exit code."""
    stage, model = _find_stage(address)
    if not layout.pipeline.exists():
        raise UserError(f"{layout.root} is not a workspace. Make it one with `kt init`.")
    if "DVC_STAGE" in os.environ:
        end_with_parent(os.getppid())
    layout.local.mkdir(parents=True, exist_ok=True)
    with (layout.local / "stage.lock").open("w") as lock, redirect_stdout(Tee()) as printed:
        fcntl.flock(lock, fcntl.LOCK_EX)  # outwaits the last moments of a stage whose run was killed
        progress = logging.getLogger("ktflow")
        progress.setLevel(logging.INFO)
        progress.addHandler(logging.StreamHandler(printed))
        # MLflow logs a traceback for a database error before it raises it. A filter outlasts its logging set-up.
        logging.getLogger("mlflow.store.db.utils").addFilter(lambda record: not record.exc_info)
        os.chdir(layout.root)  # Polars would take a `[` in the workspace's own path for a pattern
        code, reason = _attempt(stage, Job(Layout(layout.root, relative=True), model))
    try:
        Path(os.environ[RECORD]).write_text(json.dumps({"printed": printed.getvalue(), "reason": reason}))
    except (KeyError, OSError):
        if reason:
            print(f"Error: {reason}", file=sys.stderr)
    return code


def _find_stage(address: str) -> tuple[Callable[[Job], None], str]:
    name, _, model = address.partition("@")
    stages = MODEL_STAGES if model else SHARED_STAGES
    if name not in stages:
        known = [*SHARED_STAGES, *(f"{name}@MODEL" for name in MODEL_STAGES)]
        raise UserError(f"There is no stage {address!r}. Choose from: {', '.join(known)}.")
    return stages[name], model


def _attempt(stage: Callable[[Job], None], job: Job) -> tuple[int, str]:
    try:
        remove(job.layout.drafts)
        stage(job)
        for draft, output in job.outputs.items():
            output.parent.mkdir(parents=True, exist_ok=True)
            if output.is_dir():
                remove(output)
            shutil.move(draft, output)
    except Exception as error:
        if reason := explain_full_disk(error, job.layout.root):
            return DISK_FULL, reason
        if isinstance(error, UserError | OSError):
            return REFUSED if isinstance(error, UserError | PermissionError) else IO_FAILED, str(error)
        raise
    finally:
        remove(job.layout.drafts)
    return 0, ""
