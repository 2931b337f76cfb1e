"""`kt stage`, which DVC calls."""

import os
from pathlib import Path

from ktflow.system.processes import end_with_parent, reuse_freed_memory


def run_in_this_process(workspace: Path, name: str) -> None:
    if "DVC_STAGE" in os.environ:
        end_with_parent(os.getppid())
    reuse_freed_memory()
    from ktflow.workspace.runner import run_stage

    run_stage(workspace, name)
