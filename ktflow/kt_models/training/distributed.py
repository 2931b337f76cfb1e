"""Training in several processes under torchrun. The first host announces a job in a folder of the shared workspace,
and the others join it.
"""

import logging
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import torch
from torch import distributed
from torch.distributed.run import main

from ktflow.errors import UserError
from ktflow.kt_models.training.checkpoint import Epoch, read_curve
from ktflow.kt_models.training.job import JOB, Job
from ktflow.kt_models.training.process_group import ProcessGroup
from ktflow.system.processes import end_with_parent

FOLDER_PREFIX = "job-"
POLL_SECONDS = 0.2
REFUSAL = "refusal.txt"  # in the job's folder: the message of a process's UserError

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


@contextmanager
def torchrun(
    folder: Path, hosts: int, processes: int, output: IO[bytes] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Whatever is still running at the end of the block is stopped."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1  # macOS lacks it
    threads = max(cores // processes, 1)
    interface = "lo" if sys.platform == "linux" else "lo0"
    loopback = {"GLOO_SOCKET_IFNAME": interface, "NCCL_SOCKET_IFNAME": interface} if hosts == 1 else {}
    # Left alone, torchrun would open a store on every network interface.
    environment = {"OMP_NUM_THREADS": str(threads), "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1", **loopback, **os.environ}
    environment.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # it warns of every phase that uses all parameters
    options = {
        "nnodes": hosts,
        "nproc-per-node": processes,
        "rdzv-backend": "c10d",
        "rdzv-conf": "store_type=file",
        "rdzv-endpoint": "rendezvous",
        "local-addr": "127.0.0.1",  # never contacted: the processes meet through a file too
    }
    arguments = [*(f"--{name}={value}" for name, value in options.items()), "-m", __name__]
    command = [sys.executable, "-P", "-m", __name__, str(os.getpid()), *arguments]
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output) as process:
        try:
            yield process
        finally:
            process.terminate()


def train_in_group(job: Job) -> None:
    group = ProcessGroup(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    model, phase, trainer = job.start(int(os.environ["LOCAL_RANK"]))
    assert phase
    if trainer.device.type == "cuda":
        torch.cuda.set_device(trainer.device)
    backend = distributed.get_default_backend_for_device(trainer.device)
    store = distributed.FileStore("store", group.size)  # type: ignore[attr-defined]
    distributed.init_process_group(backend, store=store, rank=group.rank, world_size=group.size)
    replace(trainer, group=group).fit(model, phase, job.checkpoint)
    distributed.destroy_process_group()


if __name__ == "__main__" and sys.argv[1:]:  # torchrun itself
    end_with_parent(int(sys.argv[1]), signal.SIGTERM)
    main(sys.argv[2:])
elif __name__ == "__main__":  # one of the processes that it starts, in the job's folder
    end_with_parent(os.getppid())
    try:
        train_in_group(Job.load(Path()))
    except UserError as refusal:
        Path(REFUSAL).write_text(str(refusal))
        raise
