"""Makes a folder a workspace, and fits an existing one to this machine."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
from configobj import ConfigObj

from ktflow.errors import UserError
from ktflow.kt_models import model_names
from ktflow.system.files import replace_bytes
from ktflow.system.hashes import value_hash
from ktflow.workspace import paths
from ktflow.workspace.dvc_file import FORMAT, migrate_pipeline, pipeline_text, read_format
from ktflow.workspace.outputs import mend_links, refuse_foreign_files
from ktflow.workspace.params_file import Changes, changed_params
from ktflow.workspace.plan_file import read_plan

DVC_CONFIG = b"[core]\n    analytics = false\n    check_update = false\n"
IGNORED = {
    ".gitignore": ["/work/", "/reports/", "/dvc_plots/", "/mlflow.db*", "/mlruns/", "/.prefect/", "/.store/"],
    ".dvc/.gitignore": ["/config.local", "/tmp", "/cache"],
    # DVC looks through every other folder for pipeline files, each time it starts.
    ".dvcignore": [".venv/", "venv/", "__pycache__/", ".*_cache/", "/mlruns/", "/.prefect/", "/.store/", "/work/.*/"],
}


def prepare_workspace(root: Path) -> None:
    """Adds what is missing, except params.yaml. A user's own files and edits stay."""
    if root.is_file():
        raise UserError(f"{root} is a file, so it cannot be a workspace. Give a folder.")
    if not (root / paths.PIPELINE).exists():
        # `kt restore` writes a dvc.lock of ktflow's into a folder that is then made a workspace.
        foreign_lock = (root / paths.LOCK).is_file() and b"kt stage" not in (root / paths.LOCK).read_bytes()
        refuse_foreign_files(root, model_names(), [paths.DRAFTS, paths.CHECKPOINTS, *[paths.LOCK] * foreign_lock])
        replace_bytes(root / paths.PIPELINE, pipeline_text())
    if read_format(root) < FORMAT:
        migrate_pipeline(root, read_plan(root))
        print(f"Migrated the workspace to format {FORMAT}.")
    if not (root / ".dvc/config").exists():
        replace_bytes(root / ".dvc/config", DVC_CONFIG)
    for name, lines in IGNORED.items():
        _add_lines(root / name, lines)
    _write_launcher(root)
    _configure_dvc(root)
    mend_links(root, model_names())


def init_workspace(root: Path) -> None:
    prepare_workspace(root)
    if not (root / paths.PARAMS).exists():
        replace_bytes(root / paths.PARAMS, changed_params(root, Changes()))


def require_workspace(root: Path) -> None:
    """For commands that must not make a workspace out of a mistyped folder."""
    if not ((root / paths.PARAMS).exists() and (root / paths.PIPELINE).exists()):
        raise UserError(f"There is no workspace at {root}. Check --workspace, or make one with `kt run`.")
    prepare_workspace(root)


def _add_lines(path: Path, lines: list[str]) -> None:
    old = path.read_bytes() if path.exists() else b""
    present = old.splitlines()
    missing = b"".join(line + b"\n" for line in map(str.encode, lines) if line not in present)
    if missing:
        replace_bytes(path, old + (b"\n" if old and not old.endswith(b"\n") else b"") + missing)


def _write_launcher(root: Path) -> None:
    """A `kt` that uses this interpreter. -P keeps the workspace's own Python files from being imported."""
    launcher = root / paths.LOCAL / "bin/kt"
    replace_bytes(launcher, f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m ktflow.cli "$@"\n'.encode())
    launcher.chmod(0o755)


def _configure_dvc(root: Path) -> None:
    """Sets what depends on where the workspace is, since moving it or `git init` can change that."""
    config = ConfigObj(str(root / ".dvc/config.local"), encoding="utf-8")
    # DVC can use git only where git would track dvc.lock.
    not_ignored = 1  # git's other exit codes: 0 ignored, 128 outside a repository
    asking = ["git", "check-ignore", "--quiet", paths.LOCK]
    tracked = shutil.which("git") and subprocess.run(asking, cwd=root, capture_output=True).returncode
    config.setdefault("core", {})["no_scm"] = str(tracked != not_ignored).lower()
    # DVC uses its cache's path as a format string, so a path with braces is reached through a link without any.
    links, cache = platformdirs.user_cache_path("ktflow") / "dvc", config.setdefault("cache", {})
    if Path(cache.get("dir", "")).parent == links:
        del cache["dir"]
    shared = ConfigObj(str(root / ".dvc/config"), encoding="utf-8").get("cache", {})
    if re.search("[{}]", str(root)) and "dir" not in {*cache, *shared}:
        link = links / value_hash(root)
        for folder in (links, root / ".dvc/cache"):
            folder.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(root / ".dvc/cache")
        cache["dir"] = str(link)
    config.filename = None
    replace_bytes(root / ".dvc/config.local", b"\n".join([*config.write(), b""]))
