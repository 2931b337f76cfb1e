"""Makes a folder a workspace, and fits an existing one to this machine."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from ktflow.errors import UserError
from ktflow.workspace.disk import replace_bytes
from ktflow.workspace.layout import Layout

PIPELINE = Path(__file__).with_name("pipeline.yaml")  # in the source tree, a link to the top folder's dvc.yaml
LAUNCHER_FOLDER = ".dvc/tmp/bin"
DVC_CONFIG = b"[core]\n    analytics = false\n    check_update = false\n"
IGNORED = {
    ".gitignore": ["/work/", "/reports/", "/dvc_plots/", "/mlflow.db*", "/mlruns/", "/.prefect/"],
    ".dvc/.gitignore": ["/config.local", "/tmp", "/cache"],
    # DVC looks through every other folder for pipeline files, each time it starts.
    ".dvcignore": [".venv/", "venv/", "__pycache__/", ".*_cache/", "/mlruns/", "/.prefect/", "/work/.*/"],
}


def prepare_workspace(layout: Layout) -> None:
    """Adds what is missing, except params.yaml. A user's own files and edits stay."""
    if layout.root.is_file():
        raise UserError(f"{layout.root} is a file, so it cannot be a workspace. Give a folder.")
    if layout.pipeline.exists():
        require_current_format(layout)
    for path, content in {layout.pipeline: PIPELINE.read_bytes(), layout.root / ".dvc/config": DVC_CONFIG}.items():
        if not path.exists():
            replace_bytes(path, content)
    for name, lines in IGNORED.items():
        _add_lines(layout.root / name, lines)
    _write_launcher(layout)
    _tell_dvc_about_git(layout)


def require_current_format(layout: Layout) -> None:
    found, current = _format_of(layout.pipeline), _format_of(PIPELINE)
    if found > current:
        raise UserError(
            f"The workspace {layout.root} has format {found}, but this ktflow knows formats up to {current}. "
            "Upgrade ktflow."
        )


def _format_of(pipeline: Path) -> int:
    found = re.search(rb"workspace_format: *(\d+)", pipeline.read_bytes())
    if not found:
        raise UserError(f"{pipeline} is another project's pipeline. Give ktflow a folder of its own with --workspace.")
    return int(found[1])


def _add_lines(path: Path, lines: list[str]) -> None:
    old = path.read_bytes() if path.exists() else b""
    present = old.splitlines()
    missing = b"".join(line + b"\n" for line in map(str.encode, lines) if line not in present)
    if missing:
        replace_bytes(path, old + (b"\n" if old and not old.endswith(b"\n") else b"") + missing)


def _write_launcher(layout: Layout) -> None:
    """A `kt` that uses this interpreter. -P keeps the workspace's own Python files from being imported."""
    launcher = layout.root / LAUNCHER_FOLDER / "kt"
    replace_bytes(launcher, f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m ktflow.cli "$@"\n'.encode())
    launcher.chmod(0o755)


def _tell_dvc_about_git(layout: Layout) -> None:
    """DVC can use git only where git would track dvc.lock. Moving the workspace or `git init` can change that."""
    from configobj import ConfigObj

    not_ignored = 1  # git's other exit codes: 0 ignored, 128 outside a repository
    asking = ["git", "check-ignore", "--quiet", layout.lock.name]
    tracked = shutil.which("git") and subprocess.run(asking, cwd=layout.root, capture_output=True).returncode
    path = layout.root / ".dvc/config.local"
    config = ConfigObj(str(path), encoding="utf-8")
    config.setdefault("core", {})["no_scm"] = str(tracked != not_ignored).lower()
    config.filename = None
    replace_bytes(path, b"\n".join([*config.write(), b""]))
