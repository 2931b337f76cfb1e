"""The `pretrain` and `train` stages."""

import csv
import json
import logging
import shutil
from collections.abc import Callable
from dataclasses import astuple, dataclass, fields, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from tqdm import tqdm

from ktflow.features.featurizer import Featurizer
from ktflow.models import model_class
from ktflow.nn.calibration import fit_calibration
from ktflow.nn.checkpoint import Epoch
from ktflow.nn.corpus import Corpus, Screening
from ktflow.nn.model import Model, Phase
from ktflow.nn.trainer import Trainer, choose_device
from ktflow.tasks.graph import load_edges
from ktflow.tasks.settings import Runtime
from ktflow.tracer.saved import WEIGHTS, SavedModel, save_weights

CURVE = "curve.csv"

Watcher = Callable[[Epoch], object] | None  # told of each finished epoch; it may raise to stop training

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepared:
    """The output folders of the stages before training."""

    features: Path
    screen: Path
    graph: Path

    def corpus(self) -> Corpus:
        screening = Screening(**json.loads((self.screen / "screening.json").read_text()))
        return replace(Corpus.load(self.features), edges=load_edges(self.graph), screening=screening)


def pretrain(
    name: str, config: Any, prepared: Prepared, out: Path, runtime: Runtime, scratch: Path, on_epoch: Watcher = None
) -> None:
    """Writes the learning curve and, if the model pretrains, its weights."""
    model, trainer = _start(name, config, prepared, runtime)
    phase = model.pretraining()
    curve = _fit(name, model, phase, trainer, scratch, on_epoch) if phase else []
    out.mkdir(parents=True)
    (out / CURVE).write_text(",".join(field.name for field in fields(Epoch)) + "\n")
    _append_curve(out / CURVE, curve)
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
    curve = _fit(name, model, Phase("train", config.train, model.loss), trainer, scratch, on_epoch)
    calibration = fit_calibration(*trainer.validation_logits(model))

    out.mkdir(parents=True)
    SavedModel(name, model, trainer.corpus, calibration).save(out)
    Featurizer.load(prepared.features).save(out)
    shutil.copyfile(pretrained / CURVE, out / CURVE)
    _append_curve(out / CURVE, curve)


def _start(name: str, config: Any, prepared: Prepared, runtime: Runtime) -> tuple[Model, Trainer]:
    corpus = prepared.corpus()
    torch.manual_seed(runtime.seed)
    return model_class(name)(config, corpus), Trainer(
        corpus, prepared.features, choose_device(runtime.device), runtime.seed
    )


def _fit(name: str, model: Model, phase: Phase, trainer: Trainer, scratch: Path, on_epoch: Watcher) -> list[Epoch]:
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
        return watched.fit(model, phase, scratch / f"{phase.name}.safetensors")


def _append_curve(path: Path, curve: list[Epoch]) -> None:
    with path.open("a", newline="") as file:
        rows = (["" if value != value else value for value in astuple(epoch)] for epoch in curve)  # NaN is blank
        csv.writer(file, lineterminator="\n").writerows(rows)
