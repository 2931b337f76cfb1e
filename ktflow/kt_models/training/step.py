"""One step of training. Nothing in it waits for the device."""

import math
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ktflow.kt_models.base.batch import Batch
from ktflow.kt_models.base.model import Model, Phase
from ktflow.kt_models.training.monotonicity import monotonicity_penalty

WARM_UP = 0.1  # share of the schedule
FINAL_RATE = 0.01  # share of the peak learning rate
MAX_GRADIENT_NORM = 1.0


class Objective(nn.Module):
    """All that a step minimises, in the one `forward` that DistributedDataParallel needs."""

    def __init__(self, model: Model, phase: Phase, bfloat16: bool) -> None:
        super().__init__()
        self.model, self.phase, self.mixed = model, phase, bfloat16

    def forward(self, batch: Batch, weight: float, contrasts: Batch | None) -> tuple[Tensor, Tensor]:
        """The objective, and the phase's own loss within it."""
        with torch.autocast(batch.mask.device.type, torch.bfloat16) if self.mixed else nullcontext():
            loss = objective = weight * self.phase.loss(batch)
            if contrasts:
                objective = loss + self.phase.config.monotony * monotonicity_penalty(self.model, contrasts)
        return objective, loss.detach()


def optimizer_step(model: Model, objective: Tensor, optimizers: list[Optimizer], learning_rate: float) -> None:
    model.zero_grad()
    objective.backward()
    nn.utils.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM, foreach=True)
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = learning_rate
        optimizer.step()
    model.after_step()


def rate_share(progress: float) -> float:
    """Of the peak learning rate, at that share of the schedule."""
    if progress < WARM_UP:
        return progress / WARM_UP
    return FINAL_RATE + (1 - FINAL_RATE) * (1 + math.cos(math.pi * (progress - WARM_UP) / (1 - WARM_UP))) / 2


@torch.no_grad()
def update_average(average: Model, model: Model, weight: float) -> None:
    for old, new in zip(average.parameters(), model.parameters(), strict=True):
        old.lerp_(new, weight)
