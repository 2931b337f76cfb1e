"""The `train` stage."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ktflow.kt_models.base.model import Model, Phase
from ktflow.kt_models.base.scores import fit_calibration
from ktflow.kt_models.features.featurizer import Featurizer
from ktflow.kt_models.tracer.concept_order import ConceptOrder
from ktflow.kt_models.tracer.mastery.model import MasteryModel
from ktflow.kt_models.tracer.saved import SavedModel
from ktflow.kt_models.training.checkpoint import CURVE, Epoch, append_curve
from ktflow.kt_models.training.distributed import lead_job
from ktflow.kt_models.training.job import Job
from ktflow.kt_models.training.trainer import Trainer

OnEpoch = Callable[[Epoch], object] | None  # told of each finished epoch; it may raise to stop training

log = logging.getLogger(__name__)


def train_model(out: Path, pretrained: Path, on_epoch: OnEpoch = None, **others: Any) -> None:
    """Writes a calibrated model that needs nothing outside its folder, and the learning curve of both phases.

    `others` are the three sections of the model's parameters, and the fields of a Job.
    """
    sections = {name: others.pop(name) for name in ("network", "pretrain", "train")}
    job = Job(sections=sections, pretrained=pretrained, **others)
    model, phase, trainer = job.start()
    assert phase
    curve = fit_phase(job, model, phase, trainer, on_epoch)
    calibration = fit_calibration(*trainer.validation_logits(model, phase.config))

    out.mkdir()
    SavedModel(job.model, model, trainer.corpus, calibration).save(out)
    for part in (Featurizer, MasteryModel, ConceptOrder):
        part.load(job.features).save(out)
    shutil.copyfile(pretrained / CURVE, out / CURVE)
    append_curve(out, curve)


def fit_phase(job: Job, model: Model, phase: Phase, trainer: Trainer, on_epoch: OnEpoch = None) -> list[Epoch]:
    label = f"{job.model} {phase.name}"
    job.scratch.mkdir(parents=True, exist_ok=True)
    # The bar shows on a terminal only; a log gets the line for each epoch.
    with tqdm(desc=label, total=trainer.corpus.interactions, unit=" answers", leave=False, disable=None) as bar:

        def report(epoch: Epoch) -> None:
            bar.reset()
            bar.clear()
            score = f"AUC {epoch.valid_auc:.4f}" if phase.monitor == "auc" else f"loss {epoch.valid_loss:.4f}"
            log.info("%s, epoch %d: loss %.4f, validation %s", label, epoch.epoch, epoch.train_loss, score)
            if on_epoch:
                on_epoch(epoch)

        if job.processes * job.hosts > 1 and phase.config.epochs:
            lead_job(job, report)
        return replace(trainer, on_rows=bar.update, on_epoch=report).fit(model, phase, job.checkpoint)
