"""Tells ktflow's outputs from a user's files in the same places, which DVC would delete before it runs a stage."""

import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from ktflow.errors import UserError, listed
from ktflow.system.files import remove, replace_bytes
from ktflow.workspace import paths
from ktflow.workspace.dvc_calls import recorded_outputs
from ktflow.workspace.stages import PRODUCERS

WRITTEN = f"{paths.LOCAL}/ktflow_outputs.json"  # the files that ktflow has written here


def refuse_foreign_files(root: Path, models: Iterable[str], also: Iterable[str] = ()) -> None:
    """Looks where those models' runs would write, and at the paths in `also`."""
    found = files_at(root, {path.format(model=model) for path in PRODUCERS for model in models}.union(also))
    own = {name for name in _written(root) if os.path.lexists(root / name)}
    if found - own:  # they may be from `dvc pull`, or from an earlier release
        own |= files_at(root, recorded_outputs(root))
    if foreign := sorted(found - own):
        raise UserError(
            f"{root} holds files that ktflow did not write, where a run would replace them: {listed(foreign, 10)}.\n"
            "Move them, or give ktflow a folder of its own with --workspace."
        )
    if (root / paths.PIPELINE).exists():
        replace_bytes(root / WRITTEN, json.dumps(sorted(own)).encode())


def install_outputs(root: Path, drafts: dict[str, Path]) -> None:
    """Moves each draft to its path. They are noted first, so that a kill never leaves one that seems foreign."""
    names = {str(Path(path, inner)) for path, draft in drafts.items() for inner in files_at(draft, ["."])}
    replace_bytes(root / WRITTEN, json.dumps(sorted(_written(root) | names)).encode())
    for path, draft in drafts.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        if draft.is_dir():
            remove(root / path)
        shutil.move(draft, root / path)


def remove_other_models(root: Path, models: list[str]) -> None:
    """The outputs of every model that is no longer among `models`."""
    for folder, _, suffix in (path.partition("/{model}") for path in PRODUCERS if "{model}" in path):
        others = [place for place in (root / folder).glob("*") if place.name.removesuffix(suffix) not in models]
        for place in others:
            if (files := files_at(root, [place])) and files <= _written(root):
                remove(place)


def files_at(root: Path, places: Iterable[str | Path]) -> set[str]:
    """Those that are files or links, and the files within those that are folders. Named from `root`."""
    found = (path for place in places for path in (root / place, *(root / place).rglob("*")))
    return {str(path.relative_to(root)) for path in found if path.is_file() or path.is_symlink()}


def _written(root: Path) -> set[str]:
    return set(json.loads((root / WRITTEN).read_bytes())) if (root / WRITTEN).exists() else set()
