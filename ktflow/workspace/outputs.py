"""Tells ktflow's outputs from a user's files in the same places, which DVC would delete before it runs a stage."""

import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from ktflow.errors import UserError, listed
from ktflow.system.files import remove, replace_bytes
from ktflow.system.hashes import file_hash
from ktflow.workspace import paths
from ktflow.workspace.stages import PRODUCERS

WRITTEN = f"{paths.LOCAL}/ktflow_outputs.json"  # the files that ktflow has written here, and each report's MD5
# Users have files of these names, so their content counts too.
REPORTS = {paths.REPORT, paths.ALL_METRICS, paths.FORECAST, paths.BACKTEST, paths.BACKTEST_CHART}
REPORTS |= {paths.QUESTIONS, paths.CONCEPTS, paths.CURVES, paths.GROUPS}


def refuse_foreign_files(root: Path, models: Iterable[str], also: Iterable[str] = ()) -> None:
    """Looks where those models' runs would write, and at the paths in `also`."""
    found = files_at(root, _output_paths(models).union(also))
    reports = {name for name in REPORTS if (root / name).exists()}  # a link into an emptied cache has no content
    marks = {name: file_hash(root / name, "md5") if name in reports else name for name in found}
    own = {mark for mark in _written(root) if "/" not in mark or os.path.lexists(root / mark)}
    if not own.issuperset(marks.values()):  # they may be from `dvc pull`, or from an earlier release
        # DVC takes longer to import than a small stage takes to run.
        from ktflow.workspace.dvc_calls import recorded_outputs  # noqa: PLC0415

        recorded = dict(recorded_outputs(root))
        own |= files_at(root, recorded) | {recorded[name] for name in REPORTS & recorded.keys()}
    if foreign := sorted(name for name, mark in marks.items() if mark not in own):
        raise UserError(
            f"{root} holds files that ktflow did not write, where a run would replace them: {listed(foreign, 10)}.\n"
            "Move them, or give ktflow a folder of its own, as with --workspace."
        )
    if (root / paths.PIPELINE).exists():
        replace_bytes(root / WRITTEN, json.dumps(sorted(own)).encode())


def mend_links(root: Path, models: Iterable[str]) -> None:
    """With `cache.type=symlink`, outputs are absolute links into the cache, which break when the workspace moves."""
    for link in (root / name for name in files_at(root, _output_paths(models))):
        if not link.exists() and (cached := root.joinpath(".dvc/cache", *link.readlink().parts[-4:])).is_file():
            link.unlink()
            link.symlink_to(cached)


def install_outputs(root: Path, drafts: dict[str, Path]) -> None:
    """Moves each draft to its path. They are noted first, so that a kill never leaves one that seems foreign."""
    refuse_foreign_files(root, [], drafts)
    names = {str(Path(path, inner)) for path, draft in drafts.items() for inner in files_at(draft, ["."])}
    names |= {file_hash(drafts[name], "md5") for name in REPORTS & drafts.keys()}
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


def _output_paths(models: Iterable[str]) -> set[str]:
    return {path.format(model=model) for path in PRODUCERS for model in models}


def _written(root: Path) -> set[str]:
    return set(json.loads((root / WRITTEN).read_bytes())) if (root / WRITTEN).exists() else set()
