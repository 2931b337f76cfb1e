"""One process of a group. torchrun starts it in the job's folder."""

import os
from dataclasses import replace
from pathlib import Path

import torch
from torch import distributed

from ktflow.errors import UserError
from ktflow.kt_models.training.distributed.torchrun import REFUSAL
from ktflow.kt_models.training.job import Job
from ktflow.kt_models.training.process_group import ProcessGroup
from ktflow.system.processes import end_with_parent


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


if __name__ == "__main__":
    end_with_parent(os.getppid())
    try:
        train_in_group(Job.load(Path()))
    except UserError as refusal:
        Path(REFUSAL).write_text(str(refusal))
        raise
