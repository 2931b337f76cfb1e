"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from ktflow.errors import UserError
from ktflow.nn.batch import Batch
from ktflow.nn.checkpoint import resume_checkpoint, save_checkpoint
from ktflow.nn.config import Schedule
from ktflow.nn.corpus import Corpus
from ktflow.nn.curve import Epoch
from ktflow.nn.devices import built_ahead
from ktflow.nn.hiding import Hiding
from ktflow.nn.inference import ROWS_A_BATCH, read_sequences
from ktflow.nn.model import Model, Phase
from ktflow.nn.monotony import draw_contrasts
from ktflow.nn.optimizers import Optimizer, make_optimizers
from ktflow.nn.parts import Parts
from ktflow.nn.scores import auc, log_loss
from ktflow.nn.sequences import CONTRASTS, Array
from ktflow.nn.step import Objective, blend, descend, rate_share
from ktflow.nn.team import Team
from ktflow.nn.windows import Windows, shuffled_windows

MONOTONY_STEPS = 5  # one step in so many takes the monotony penalty


@dataclass(frozen=True)
class Trainer:
    corpus: Corpus
    parts: Parts
    seed: int
    bfloat16: bool = False  # mixed precision in training steps; weights and validation stay in float32
    team: Team = field(default_factory=Team)
    on_rows: Callable[[int], object] = lambda rows: None
    on_epoch: Callable[[Epoch], object] = lambda epoch: None

    @property
    def device(self) -> torch.device:
        return self.parts.device

    def fit(self, model: Model, phase: Phase, checkpoint: Path) -> list[Epoch]:
        """Trains until validation stops improving and leaves `model` with its best weights. Resumes a checkpoint."""
        phase = replace(phase, schedule=phase.schedule.suited_to(self.corpus.interactions))
        try:
            return self._fit(model, phase, checkpoint)
        except torch.OutOfMemoryError:
            rows = phase.schedule.batch_size
            raise UserError(
                f"The GPU ran out of memory with {rows:,} interactions a batch. Lower the model's "
                f"{phase.name}.batch_size to {max(rows // 2, 1)} or less, or set device to cpu."
            ) from None

    def validation_logits(self, model: Model, schedule: Schedule) -> tuple[Array, Array]:
        """The logit and the answer of each validation interaction but a student's first."""
        model.eval()
        rows_a_batch = max(ROWS_A_BATCH, schedule.suited_to(self.corpus.interactions).batch_size)
        own = []
        for part in map(self.parts.load, self.parts.files("valid")[self.team.rank :: self.team.size]):
            later = part.position > 0
            own.append((read_sequences(model, part, self.device, rows_a_batch)["logit"][later], part.correct[later]))
        logits, correct = zip(*self.team.gather(own), strict=True)
        return np.concatenate(logits), np.concatenate(correct)

    def _fit(self, model: Model, phase: Phase, checkpoint: Path) -> list[Epoch]:
        schedule, best = phase.schedule, deepcopy(model)
        judged = deepcopy(model) if schedule.averaging else model
        optimizers = make_optimizers(model.to(self.device), schedule)
        state = nn.ModuleList([model, best, judged, *optimizers]).to(self.device)
        curve = resume_checkpoint(checkpoint, state)
        objective = self.team.averaging_gradients(Objective(model, phase, self.bfloat16))

        while len(curve) < schedule.epochs and _epochs_since_best(curve) < schedule.patience:
            train_loss = self._train_epoch(objective, model, judged, phase, optimizers, len(curve))
            valid_loss, valid_auc = self._validate(model, judged, phase)
            curve.append(Epoch(phase.name, len(curve) + 1, train_loss, valid_loss, valid_auc))
            _require_finite(valid_loss, phase, len(curve))
            if _epochs_since_best(curve) == 0:
                best.load_state_dict(judged.state_dict())
            if self.team.rank == 0:
                save_checkpoint(checkpoint, state, curve)
            self.on_epoch(curve[-1])
        model.load_state_dict(best.state_dict())
        model.eval()
        return curve

    def _train_epoch(
        self, objective: nn.Module, model: Model, average: Model, phase: Phase, optimizers: list[Optimizer], epoch: int
    ) -> float:
        schedule, total = phase.schedule, self.corpus.interactions
        # Seeded afresh, so that a resumed run draws what an unbroken one would.
        rng = np.random.default_rng([self.seed, epoch, *phase.name.encode()])
        torch.manual_seed(int(rng.integers(2**32)) + self.team.rank)
        hide = Hiding(self.corpus, schedule.hide_questions)
        pairs = self.parts.load(self.parts.folder / CONTRASTS) if schedule.monotony else None
        model.train()
        loss_sum, done = torch.zeros((), device=self.device), 0
        for step, (batch, weight, rows) in enumerate(self._batches("train", schedule, rng)):
            done += rows
            contrasts = draw_contrasts(pairs, rng).to(self.device) if pairs and step % MONOTONY_STEPS == 0 else None
            minimised, loss = objective(hide(batch).to(self.device), weight, contrasts)
            progress = (epoch + done / total) / schedule.epochs
            descend(model, minimised, optimizers, schedule.learning_rate * rate_share(progress))
            if average is not model:
                blend(average, model, rows / min(schedule.averaging * total + rows, epoch * total + done))
            loss_sum += loss * rows
            self.on_rows(rows)
        return _require_finite(self._team_mean(loss_sum) / done, phase, epoch + 1)

    def _validate(self, model: Model, judged: Model, phase: Phase) -> tuple[float, float]:
        if phase.monitor == "auc":
            logits, correct = self.validation_logits(judged, phase.schedule)
            return (log_loss(correct, logits), auc(correct, logits)) if len(logits) else (0.0, math.nan)
        model.eval()
        torch.manual_seed(self.seed)  # the same noise at each epoch
        loss_sum, done = torch.zeros((), device=self.device), 0
        with torch.no_grad():
            for batch, weight, rows in self._batches("valid", phase.schedule, np.random.default_rng(self.seed)):
                loss_sum += phase.loss(batch.to(self.device)) * weight * rows
                done += rows
        return self._team_mean(loss_sum) / done, math.nan

    def _batches(self, side: str, schedule: Schedule, rng: np.random.Generator) -> Iterator[tuple[Batch, float, int]]:
        """This process's share of each batch, its weight, and the whole batch's rows. A team's steps are one's own."""

        def plans() -> Iterator[Windows]:
            files = self.parts.files(side)
            for index in rng.permutation(len(files)):
                yield from shuffled_windows(self.parts.load(files[index]), schedule.batch_size, schedule.window, rng)

        def build(windows: Windows) -> tuple[Batch, float, int]:
            own, weight = windows.share(self.team.rank, self.team.size)
            return own.gather(), weight, windows.rows

        return built_ahead(build, plans(), self.device)

    def _team_mean(self, value: torch.Tensor) -> float:
        return sum(self.team.gather([float(value)])) / self.team.size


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
