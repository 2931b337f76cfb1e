"""One process of a team. torchrun starts it in the job's folder."""

import os
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import distributed

from ktflow.errors import UserError
from ktflow.models import model_class
from ktflow.nn.config import build_config
from ktflow.nn.corpus import Corpus
from ktflow.nn.devices import choose_device, has_bfloat16
from ktflow.nn.parts import Parts
from ktflow.nn.team import Team
from ktflow.nn.trainer import Trainer
from ktflow.orphans import end_with_parent
from ktflow.quick_start import collect_less_often
from ktflow.tasks.distributed.job import REFUSAL, TeamJob
from ktflow.tracer.saved import WEIGHTS


def work() -> None:
    folder = Path()
    job, team = TeamJob.load(folder), Team(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    device = choose_device(job.runtime.device, int(os.environ["LOCAL_RANK"]))
    if device.type == "cuda":
        torch.cuda.set_device(device)
    backend = distributed.get_default_backend_for_device(device)
    store = distributed.FileStore(str(folder / "store"), team.size)  # type: ignore[attr-defined]
    distributed.init_process_group(backend, store=store, rank=team.rank, world_size=team.size)

    network, corpus = model_class(job.model), Corpus.load(folder)
    model = network(build_config(network.Config, job.config), corpus)
    model.load_state_dict(load_file(folder / WEIGHTS))
    phase = model.training_phase() if job.phase == "train" else model.pretraining()
    assert phase
    bfloat16 = job.runtime.mixed_precision and has_bfloat16(device)
    trainer = Trainer(corpus, Parts(folder / job.features, device), job.runtime.seed, bfloat16, team)
    trainer.fit(model, phase, folder / job.checkpoint)
    distributed.destroy_process_group()


if __name__ == "__main__":
    end_with_parent(os.getppid())
    collect_less_often()
    try:
        work()
    except UserError as refusal:
        Path(REFUSAL).write_text(str(refusal))
        raise
