"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer

from ktflow.errors import UserError
from ktflow.nn.batch import Batch, shuffled_windows
from ktflow.nn.checkpoint import Epoch, load_checkpoint, save_checkpoint
from ktflow.nn.corpus import Corpus
from ktflow.nn.hiding import Hiding
from ktflow.nn.inference import read_sequences
from ktflow.nn.model import Model, Phase
from ktflow.nn.monotony import monotony_penalty
from ktflow.nn.optimizers import make_optimizers
from ktflow.nn.scores import auc, log_loss
from ktflow.nn.sequences import CONTRASTS, Array, Sequences, part_files

WARM_UP = 0.1  # share of the schedule
FINAL_RATE = 0.01  # share of the peak learning rate
MAX_GRADIENT_NORM = 1.0
MONOTONY_STEPS = 5  # one step in so many takes the monotony penalty


@dataclass(frozen=True)
class Trainer:
    corpus: Corpus
    features: Path  # its parts are read one at a time, so that memory does not grow with the log
    device: torch.device
    seed: int
    on_rows: Callable[[int], object] = lambda rows: None
    on_epoch: Callable[[Epoch], object] = lambda epoch: None

    def fit(self, model: Model, phase: Phase, checkpoint: Path) -> list[Epoch]:
        """Trains until validation stops improving and leaves `model` with its best weights. Resumes a checkpoint."""
        schedule = phase.schedule.suited_to(self.corpus.interactions)
        phase = replace(phase, schedule=schedule)
        model.to(self.device)
        best = deepcopy(model)
        judged = deepcopy(model) if schedule.averaging else model
        modules = nn.ModuleDict({"model": model, "best": best, **({"average": judged} if schedule.averaging else {})})
        optimizers = make_optimizers(model, schedule)
        curve = load_checkpoint(checkpoint, modules, optimizers) if checkpoint.exists() else []

        while len(curve) < schedule.epochs and _epochs_since_best(curve) < schedule.patience:
            train_loss = self._train_epoch(model, judged, phase, optimizers, len(curve))
            valid_loss, valid_auc = self._validate(model, judged, phase)
            curve.append(Epoch(phase.name, len(curve) + 1, train_loss, valid_loss, valid_auc))
            _require_finite(valid_loss, phase, len(curve))
            if _epochs_since_best(curve) == 0:
                best.load_state_dict(judged.state_dict())
            save_checkpoint(checkpoint, modules, optimizers, curve)
            self.on_epoch(curve[-1])
        model.load_state_dict(best.state_dict())
        model.eval()
        return curve

    def validation_logits(self, model: Model) -> tuple[Array, Array]:
        """The logit and the answer of each validation interaction but a student's first."""
        model.eval()
        logits, correct = [], []
        for sequences in map(Sequences.load, part_files(self.features, "valid")):
            later = sequences.position > 0
            logits.append(read_sequences(model, sequences, self.device)["logit"][later])
            correct.append(sequences.correct[later])
        return np.concatenate(logits), np.concatenate(correct)

    def _train_epoch(
        self, model: Model, average: Model, phase: Phase, optimizers: list[Optimizer], epoch: int
    ) -> float:
        schedule, total = phase.schedule, self.corpus.interactions
        # Seeded afresh, so that a resumed run draws what an unbroken one would.
        rng = np.random.default_rng([self.seed, epoch, *phase.name.encode()])
        torch.manual_seed(int(rng.integers(2**32)))
        hide = Hiding(self.corpus, schedule.hide_questions)
        contrasts = Sequences.load(self.features / CONTRASTS) if schedule.monotony else None
        model.train()
        loss_sum, done = torch.zeros((), device=self.device), 0
        for step, batch in enumerate(self._batches("train", phase, rng)):
            rows = int(batch.mask.sum())
            done += rows
            loss = objective = phase.loss(hide(batch).to(self.device))
            if contrasts and step % MONOTONY_STEPS == 0:
                objective = loss + schedule.monotony * monotony_penalty(model, contrasts, rng, self.device)
            _step(
                model, objective, optimizers, schedule.learning_rate * _rate((epoch + done / total) / schedule.epochs)
            )
            if average is not model:
                _blend(average, model, rows / min(schedule.averaging * total + rows, epoch * total + done))
            loss_sum += loss.detach() * rows
            self.on_rows(rows)
        return _require_finite(float(loss_sum) / done, phase, epoch + 1)

    def _validate(self, model: Model, judged: Model, phase: Phase) -> tuple[float, float]:
        if phase.monitor == "auc":
            logits, correct = self.validation_logits(judged)
            return (log_loss(correct, logits), auc(correct, logits)) if len(logits) else (0.0, math.nan)
        model.eval()
        torch.manual_seed(self.seed)  # the same noise at each epoch
        loss_sum, rows = 0.0, 0
        with torch.no_grad():
            for batch in self._batches("valid", phase, np.random.default_rng(self.seed)):
                loss_sum += float(phase.loss(batch.to(self.device))) * int(batch.mask.sum())
                rows += int(batch.mask.sum())
        return loss_sum / rows, math.nan

    def _batches(self, side: str, phase: Phase, rng: np.random.Generator) -> Iterator[Batch]:
        parts = part_files(self.features, side)
        for index in rng.permutation(len(parts)):
            yield from shuffled_windows(
                Sequences.load(parts[index]), phase.schedule.batch_size, phase.schedule.window, rng
            )


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("device is cuda, but torch finds no GPU. Set device to auto or cpu.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def _step(model: Model, objective: torch.Tensor, optimizers: list[Optimizer], learning_rate: float) -> None:
    model.zero_grad()
    objective.backward()
    nn.utils.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM, foreach=True)
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = learning_rate
        optimizer.step()
    model.after_step()


def _rate(progress: float) -> float:
    if progress < WARM_UP:
        return progress / WARM_UP
    return FINAL_RATE + (1 - FINAL_RATE) * (1 + math.cos(math.pi * (progress - WARM_UP) / (1 - WARM_UP))) / 2


@torch.no_grad()
def _blend(average: Model, model: Model, weight: float) -> None:
    for old, new in zip(average.parameters(), model.parameters(), strict=True):
        old.lerp_(new, weight)


def _epochs_since_best(curve: list[Epoch]) -> int:
    scores = [-epoch.valid_loss if math.isnan(epoch.valid_auc) else epoch.valid_auc for epoch in curve]
    return len(scores) - 1 - scores.index(max(scores)) if scores else 0


def _require_finite(loss: float, phase: Phase, epoch: int) -> float:
    if not math.isfinite(loss):
        raise UserError(
            f"The loss is not finite ({loss}) in epoch {epoch} of {phase.name}, so the run stopped. "
            f"Lower the model's {phase.name}.learning_rate."
        )
    return loss
