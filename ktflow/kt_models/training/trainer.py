"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer

from ktflow.errors import UserError
from ktflow.kt_models.base.batching import ROWS_A_BATCH, Windows, read_sequences, shuffled_windows
from ktflow.kt_models.base.config import TrainingConfig
from ktflow.kt_models.base.corpus import CONTRASTS, Array, Corpus
from ktflow.kt_models.base.devices import built_ahead
from ktflow.kt_models.base.model import Batch, Model, Phase
from ktflow.kt_models.base.scores import auc, log_loss
from ktflow.kt_models.training.checkpoint import Epoch, resume_checkpoint, save_checkpoint
from ktflow.kt_models.training.hiding import Hiding
from ktflow.kt_models.training.monotonicity import draw_contrasts
from ktflow.kt_models.training.parts import Parts
from ktflow.kt_models.training.process_group import ProcessGroup
from ktflow.kt_models.training.step import Objective, make_optimizers, optimizer_step, rate_share, update_average

MONOTONICITY_STEPS = 5  # one step in so many takes the monotonicity penalty


@dataclass(frozen=True)
class Trainer:
    corpus: Corpus
    parts: Parts
    seed: int
    bfloat16: bool = False  # mixed precision in training steps; weights and validation stay in float32
    group: ProcessGroup = field(default_factory=ProcessGroup)
    on_rows: Callable[[int], object] = lambda rows: None
    on_epoch: Callable[[Epoch], object] = lambda epoch: None

    @property
    def device(self) -> torch.device:
        return self.parts.device

    def fit(self, model: Model, phase: Phase, checkpoint: Path) -> list[Epoch]:
        """Trains until validation stops improving and leaves `model` with its best weights. Resumes a checkpoint."""
        phase = replace(phase, config=phase.config.suited_to(self.corpus.interactions))
        try:
            return self._fit(model, phase, checkpoint)
        except torch.OutOfMemoryError:
            rows = phase.config.batch_size
            raise UserError(
                f"The GPU ran out of memory with {rows:,} interactions a batch. Lower the model's "
                f"{phase.name}.batch_size to {max(rows // 2, 1)} or less, or set device to cpu."
            ) from None

    def tune(self, model: Model, epochs: int, learning_rate_share: float) -> None:
        """A few more epochs for a trained model, on parts that hold some of the corpus. Nothing is validated."""
        phase = model.training_phase()
        config = phase.config.suited_to(self.corpus.interactions)
        config = replace(config, epochs=epochs, learning_rate=learning_rate_share * config.learning_rate)
        phase, optimizers = replace(phase, config=config), make_optimizers(model.to(self.device), config)
        rows = sum(len(self.parts.load(path)) for path in self.parts.files("train"))
        for epoch in range(epochs):
            self._train_epoch(Objective(model, phase, self.bfloat16), model, model, phase, optimizers, epoch, rows)
        model.eval()

    def validation_logits(self, model: Model, config: TrainingConfig) -> tuple[Array, Array]:
        """The logit and the answer of each validation interaction but a student's first."""
        model.eval()
        rows_a_batch = max(ROWS_A_BATCH, config.suited_to(self.corpus.interactions).batch_size)
        own = []
        for part in map(self.parts.load, self.parts.files("valid")[self.group.rank :: self.group.size]):
            later = part.position > 0
            own.append((read_sequences(model, part, self.device, rows_a_batch)["logit"][later], part.correct[later]))
        logits, correct = zip(*self.group.gather(own), strict=True)
        return np.concatenate(logits), np.concatenate(correct)

    def _fit(self, model: Model, phase: Phase, checkpoint: Path) -> list[Epoch]:
        config, best, total = phase.config, deepcopy(model), self.corpus.interactions
        validated = deepcopy(model) if config.averaging else model
        optimizers = make_optimizers(model.to(self.device), config)
        models = nn.ModuleList([model, best, validated]).to(self.device)
        curve = resume_checkpoint(checkpoint, models, optimizers)
        objective = self.group.averaging_gradients(Objective(model, phase, self.bfloat16))

        while len(curve) < config.epochs and _epochs_since_best(curve) < config.patience:
            train_loss = self._train_epoch(objective, model, validated, phase, optimizers, len(curve), total)
            valid_loss, valid_auc = self._validate(model, validated, phase)
            curve.append(Epoch(phase.name, len(curve) + 1, train_loss, valid_loss, valid_auc))
            _require_finite(valid_loss, phase, len(curve))
            if _epochs_since_best(curve) == 0:
                best.load_state_dict(validated.state_dict())
            if self.group.rank == 0:
                save_checkpoint(checkpoint, models, optimizers, curve)
            self.on_epoch(curve[-1])
        model.load_state_dict(best.state_dict())
        model.eval()
        return curve

    def _train_epoch(
        self,
        objective: nn.Module,
        model: Model,
        average: Model,
        phase: Phase,
        optimizers: list[Optimizer],
        epoch: int,
        total: int,
    ) -> float:
        """`total` is the number of rows in an epoch."""
        config = phase.config
        # Seeded afresh, so that a resumed run draws what an unbroken one would.
        rng = np.random.default_rng([self.seed, epoch, *phase.name.encode()])
        torch.manual_seed(int(rng.integers(2**32)) + self.group.rank)
        hide = Hiding(self.corpus, config.hide_questions)
        pairs = self.parts.load(self.parts.folder / CONTRASTS) if config.monotony else None
        model.train()
        loss_sum, done = torch.zeros((), device=self.device), 0
        for step, (batch, weight, rows) in enumerate(self._batches("train", config, rng)):
            done += rows
            contrasts = draw_contrasts(pairs, rng).to(self.device) if pairs and step % MONOTONICITY_STEPS == 0 else None
            minimised, loss = objective(hide(batch).to(self.device), weight, contrasts)
            progress = (epoch + done / total) / config.epochs
            optimizer_step(model, minimised, optimizers, config.learning_rate * rate_share(progress))
            if average is not model:
                update_average(average, model, rows / min(config.averaging * total + rows, epoch * total + done))
            loss_sum += loss * rows
            self.on_rows(rows)
        return _require_finite(self._group_mean(loss_sum) / done, phase, epoch + 1)

    def _validate(self, model: Model, validated: Model, phase: Phase) -> tuple[float, float]:
        if phase.monitor == "auc":
            logits, correct = self.validation_logits(validated, phase.config)
            return (log_loss(correct, logits), auc(correct, logits)) if len(logits) else (0.0, math.nan)
        model.eval()
        torch.manual_seed(self.seed)  # the same noise at each epoch
        loss_sum, done = torch.zeros((), device=self.device), 0
        with torch.no_grad():
            for batch, weight, rows in self._batches("valid", phase.config, np.random.default_rng(self.seed)):
                loss_sum += phase.loss(batch.to(self.device)) * weight * rows
                done += rows
        return self._group_mean(loss_sum) / done, math.nan

    def _batches(
        self, side: str, config: TrainingConfig, rng: np.random.Generator
    ) -> Iterator[tuple[Batch, float, int]]:
        """This process's share of each batch, the weight of its loss, and the number of rows in the whole batch."""

        def plans() -> Iterator[Windows]:
            files = self.parts.files(side)
            for index in rng.permutation(len(files)):
                yield from shuffled_windows(self.parts.load(files[index]), config.batch_size, config.window, rng)

        def build(windows: Windows) -> tuple[Batch, float, int]:
            own, weight = windows.share(self.group.rank, self.group.size)
            return own.gather(), weight, windows.rows

        return built_ahead(build, plans(), self.device)

    def _group_mean(self, value: torch.Tensor) -> float:
        return sum(self.group.gather([float(value)])) / self.group.size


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
