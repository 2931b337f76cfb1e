"""The `pretrain` and `train` stages."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from tqdm import tqdm

from ktflow.features.featurizer import Featurizer
from ktflow.models import model_class
from ktflow.nn.calibration import fit_calibration
from ktflow.nn.curve import CURVE, Epoch, append_curve, start_curve
from ktflow.nn.devices import choose_device, has_bfloat16
from ktflow.nn.model import Model, Phase
from ktflow.nn.parts import Parts
from ktflow.nn.prepared import Prepared
from ktflow.nn.trainer import Trainer
from ktflow.tasks.distributed.lead import fit_as_team
from ktflow.tasks.settings import Runtime
from ktflow.tracer.saved import WEIGHTS, SavedModel, save_weights

Watcher = Callable[[Epoch], object] | None  # told of each finished epoch; it may raise to stop training

log = logging.getLogger(__name__)


def pretrain(
    name: str, config: Any, prepared: Prepared, out: Path, runtime: Runtime, scratch: Path, on_epoch: Watcher = None
) -> None:
    """Writes the learning curve and, if the model pretrains, its weights."""
    model, trainer = _start(name, config, prepared, runtime)
    phase = model.pretraining()
    curve = _fit(name, model, phase, trainer, runtime, scratch, on_epoch) if phase else []
    start_curve(out)
    append_curve(out, curve)
    if curve:
        save_weights(model, out)


def train(
    name: str,
    config: Any,
    prepared: Prepared,
    pretrained: Path,
    out: Path,
    runtime: Runtime,
    scratch: Path,
    on_epoch: Watcher = None,
) -> None:
    """Writes a calibrated model that needs nothing outside its folder, and the learning curve of both phases."""
    model, trainer = _start(name, config, prepared, runtime)
    if (pretrained / WEIGHTS).exists():
        model.load_state_dict(load_file(pretrained / WEIGHTS))
    curve = _fit(name, model, model.training_phase(), trainer, runtime, scratch, on_epoch)
    calibration = fit_calibration(*trainer.validation_logits(model, config.train))

    out.mkdir(parents=True)
    SavedModel(name, model, trainer.corpus, calibration).save(out)
    Featurizer.load(prepared.features).save(out)
    shutil.copyfile(pretrained / CURVE, out / CURVE)
    append_curve(out, curve)


def _start(name: str, config: Any, prepared: Prepared, runtime: Runtime) -> tuple[Model, Trainer]:
    corpus = prepared.corpus()
    torch.manual_seed(runtime.seed)
    device = choose_device(runtime.device)
    bfloat16 = runtime.mixed_precision and has_bfloat16(device)
    return model_class(name)(config, corpus), Trainer(corpus, Parts(prepared.features, device), runtime.seed, bfloat16)


def _fit(
    name: str, model: Model, phase: Phase, trainer: Trainer, runtime: Runtime, scratch: Path, on_epoch: Watcher
) -> list[Epoch]:
    label = f"{name} {phase.name}"
    # The bar shows on a terminal only; a log gets the line for each epoch.
    with tqdm(desc=label, total=trainer.corpus.interactions, unit=" answers", leave=False, disable=None) as bar:

        def report(epoch: Epoch) -> None:
            bar.reset()
            bar.clear()
            score = f"AUC {epoch.valid_auc:.4f}" if phase.monitor == "auc" else f"loss {epoch.valid_loss:.4f}"
            log.info("%s, epoch %d: loss %.4f, validation %s", label, epoch.epoch, epoch.train_loss, score)
            if on_epoch:
                on_epoch(epoch)

        watched = replace(trainer, on_rows=bar.update, on_epoch=report)
        checkpoint = scratch / f"{phase.name}.safetensors"
        if runtime.processes * runtime.hosts > 1 and phase.schedule.epochs:
            fit_as_team(name, model, phase, watched, checkpoint, runtime)
        return watched.fit(model, phase, checkpoint)
