"""The first host announces a job in a folder of the shared workspace, and the others join it."""

import logging
import shutil
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from ktflow.errors import UserError
from ktflow.kt_models.training.checkpoint import Epoch, read_curve
from ktflow.kt_models.training.distributed.torchrun import REFUSAL, torchrun
from ktflow.kt_models.training.job import JOB, Job

FOLDER_PREFIX = "job-"
POLL_SECONDS = 0.2

log = logging.getLogger(__name__)


def lead_job(job: Job, on_epoch: Callable[[Epoch], object]) -> None:
    """Leaves a checkpoint of the finished phase, from which `Trainer.fit` takes the best weights."""
    for abandoned in job.scratch.glob(f"{FOLDER_PREFIX}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    folder = job.scratch / f"{FOLDER_PREFIX}{uuid.uuid4().hex}"
    job.save(folder)
    if job.hosts > 1:
        log.info("Training on %d hosts. Each of the others must be running `kt join`.", job.hosts)
    try:
        _follow(job, folder, on_epoch)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def join_jobs(checkpoints: Path) -> None:
    """Runs until it is stopped."""
    joined: set[Path] = set()
    while True:
        with suppress(FileNotFoundError):  # a job's folder goes when the job ends
            for file in set(checkpoints.glob(f"**/{FOLDER_PREFIX}*/{JOB}")) - joined:
                joined.add(file)
                if (job := Job.load(file.parent)).hosts > 1:
                    print(f"Joining {'train' if job.pretrained else 'pretrain'}@{job.model}", flush=True)
                    with torchrun(file.parent, job.hosts, job.processes) as process:
                        while process.poll() is None and file.exists():
                            time.sleep(POLL_SECONDS)
        time.sleep(POLL_SECONDS)


def _follow(job: Job, folder: Path, on_epoch: Callable[[Epoch], object]) -> None:
    reported, running = len(read_curve(job.checkpoint)), True
    with TemporaryFile() as output, torchrun(folder, job.hosts, job.processes, output) as process:
        while running:
            time.sleep(POLL_SECONDS)
            running = process.poll() is None
            for epoch in read_curve(job.checkpoint)[reported:]:
                on_epoch(epoch)
                reported += 1
        if (folder / REFUSAL).exists():
            raise UserError((folder / REFUSAL).read_text())
        if process.returncode:
            output.seek(0)
            log.error("%s", output.read().decode(errors="replace"))
            raise OSError("A training process failed or a host did not join. The next run resumes at the last epoch.")
