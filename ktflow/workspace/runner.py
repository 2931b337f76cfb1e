"""Runs one stage in a workspace, and moves its outputs into place only once they are complete."""

import io
import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TextIO

from filelock import FileLock

from ktflow.errors import UserError
from ktflow.system.files import explain_full_disk, remove
from ktflow.system.hashes import value_hash
from ktflow.workspace import paths
from ktflow.workspace.outputs import install_outputs, remove_other_models
from ktflow.workspace.plan_file import home, in_dvc_experiment, output_keys, read_plan
from ktflow.workspace.stage import file_name
from ktflow.workspace.stages import ADDED_STAGES, AFRESH, PRODUCERS, STAGES


class DiskFullError(UserError):
    """No fault of the run's input."""


class Tee(io.StringIO):
    def __init__(self) -> None:
        super().__init__()
        self.shown = sys.stdout

    def write(self, text: str) -> int:
        print(text, end="", file=self.shown, flush=True)
        return super().write(text)


def run_stage(root: Path, address: str) -> str:
    """`address` is as in dvc.yaml, such as `ingest` or `train@dkt`. Returns what the stage printed."""
    name, _, model = address.partition("@")
    if name not in STAGES or STAGES[name].per_model != bool(model):
        known = (f"{name}@MODEL" if stage.per_model else name for name, stage in STAGES.items())
        raise UserError(f"There is no stage {address!r}. Choose from: {', '.join(known)}.")
    if not (root / paths.PIPELINE).exists():
        raise UserError(f"{root} is not a workspace. Make it one with `kt init`.")
    printed = Tee()
    try:
        # The lock outwaits the last moments of a stage whose run was killed.
        with FileLock(root / paths.LOCAL / "stage.lock"), redirect_stdout(printed), progress_shown(printed):
            _run(root, name, model)
    except Exception as error:
        if reason := explain_full_disk(error, root):
            raise DiskFullError(reason) from error
        raise
    return printed.getvalue()


@contextmanager
def progress_shown(stream: TextIO) -> Iterator[None]:
    progress, handler = logging.getLogger("ktflow"), logging.StreamHandler(stream)
    progress.setLevel(logging.INFO)
    progress.addHandler(handler)
    try:
        yield
    finally:
        progress.removeHandler(handler)


def _run(root: Path, name: str, model: str) -> None:
    stage, plan, drafts = STAGES[name], read_plan(root), root / paths.DRAFTS
    if name != "check" and not (plan and model in ("", *plan["models"])):
        raise UserError(f"{paths.PLAN} is missing or out of date. Use `kt run` or `dvc repro`.")

    def find(path: str, model: str = "") -> Path:
        if plan.get("outdated") and PRODUCERS.get(path) in ADDED_STAGES:  # such a pipeline never runs them
            return root / AFRESH[path] if path in AFRESH else drafts / "absent"
        return root / path.format(model=model)

    scratch = root / paths.CHECKPOINTS / model / name
    if "scratch" in stage.context:
        snapshot = find(paths.DECISION).exists() and json.loads(find(paths.DECISION).read_bytes())["table"]
        scratch /= value_hash(output_keys(plan, model)[name], snapshot)
    if model:  # DVC has the model's earlier stages by now, so only this stage's own checkpoint can be of use
        for stale in set(scratch.parents[1].glob("*/*")) - {scratch}:
            remove(stale)

    remove(drafts)
    try:
        context = {"root": root, "home": home(root), "experiment": in_dvc_experiment(), "scratch": scratch}
        stage.run(plan, find, drafts, model, cache=root / paths.READ, **context)
        install_outputs(root, {out.format(model=model): drafts / file_name(out, model) for out in stage.outs.values()})
    finally:
        remove(drafts)
    # Only now, so that a refused run leaves the last results whole. DVC is yet to record these stages' inputs.
    if name in ("forecast", "report"):
        remove_other_models(root, plan["models"])
    if name == "report":
        remove(root / paths.CHECKPOINTS)
