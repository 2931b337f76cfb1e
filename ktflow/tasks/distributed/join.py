"""Another host's side: lends its processes to each job that a shared workspace announces."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ktflow.tasks.distributed.job import FOLDER_PREFIX, JOB, TeamJob
from ktflow.tasks.distributed.torchrun import POLL_SECONDS, torchrun


def join_jobs(checkpoints: Path, tell: Callable[[str], object]) -> None:
    """Runs until it is stopped."""
    joined: set[Path] = set()
    while True:
        with suppress(FileNotFoundError):  # a job's folder goes when the job ends
            for file in set(checkpoints.glob(f"**/{FOLDER_PREFIX}*/{JOB}")) - joined:
                joined.add(file)
                _join(file.parent, tell)
        time.sleep(POLL_SECONDS)


def _join(folder: Path, tell: Callable[[str], object]) -> None:
    job = TeamJob.load(folder)
    if job.runtime.hosts > 1:
        tell(f"Joining {job.phase}@{job.model}")
        with torchrun(folder) as process:
            while process.poll() is None and (folder / JOB).exists():
                time.sleep(POLL_SECONDS)
