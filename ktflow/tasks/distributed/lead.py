"""The stage's side: hands a phase to a team, and follows it through its checkpoint."""

import logging
import os
import shutil
import time
import uuid
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryFile

from ktflow.errors import UserError
from ktflow.nn.checkpoint import read_curve
from ktflow.nn.model import Model, Phase
from ktflow.nn.trainer import Trainer
from ktflow.tasks.distributed.job import FOLDER_PREFIX, REFUSAL, TeamJob
from ktflow.tasks.distributed.torchrun import POLL_SECONDS, torchrun
from ktflow.tasks.settings import Runtime
from ktflow.tracer.saved import save_weights

log = logging.getLogger(__name__)


def fit_as_team(name: str, model: Model, phase: Phase, trainer: Trainer, checkpoint: Path, runtime: Runtime) -> None:
    """Leaves a checkpoint of the finished phase, from which `trainer.fit` takes the best weights."""
    for abandoned in checkpoint.parent.glob(f"{FOLDER_PREFIX}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    folder = checkpoint.parent / f"{FOLDER_PREFIX}{uuid.uuid4().hex}"
    folder.mkdir(parents=True)
    try:
        trainer.corpus.save(folder)
        save_weights(model, folder)
        paths = (os.path.relpath(path.resolve(), folder.resolve()) for path in (trainer.parts.folder, checkpoint))
        TeamJob(name, asdict(model.config), phase.name, next(paths), next(paths), runtime).save(folder)
        if runtime.hosts > 1:
            log.info("Training on %d hosts. Each of the others must be running `kt join`.", runtime.hosts)
        _follow(folder, checkpoint, trainer)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _follow(folder: Path, checkpoint: Path, trainer: Trainer) -> None:
    told, running = len(read_curve(checkpoint)), True
    with TemporaryFile() as output, torchrun(folder, output) as process:
        while running:
            time.sleep(POLL_SECONDS)
            running = process.poll() is None
            for epoch in read_curve(checkpoint)[told:]:
                trainer.on_epoch(epoch)
                told += 1
        if (folder / REFUSAL).exists():
            raise UserError((folder / REFUSAL).read_text())
        if process.returncode:
            output.seek(0)
            log.error("%s", output.read().decode(errors="replace"))
            raise OSError("A training process failed or a host did not join. The next run resumes at the last epoch.")
