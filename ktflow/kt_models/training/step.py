"""One step of training, and the optimisers that take it. Nothing in it waits for the device."""

import math
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from ktflow.kt_models.base.config import TrainingConfig
from ktflow.kt_models.base.model import Batch, Model, Phase
from ktflow.kt_models.training.monotonicity import monotonicity_penalty

WARM_UP = 0.1  # share of the schedule
FINAL_RATE = 0.01  # share of the peak learning rate
MAX_GRADIENT_NORM = 1.0
MOMENTUM = 0.9
MIN_SIDE = 16  # a thinner matrix is an input or an output layer
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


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


class Muon(Optimizer):
    """Nesterov momentum with each matrix's update made nearly orthogonal (Jordan and others, 2024).

    It is torch.optim.Muon in float32. That one works in bfloat16, and takes 12 times as long on a CPU without it.
    """

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is not None:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                update = _orthogonalise(weight.grad.lerp(momentum.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update, alpha=-0.2 * group["lr"] * max(weight.shape) ** 0.5)  # AdamW's size of step


def make_optimizers(model: nn.Module, config: TrainingConfig) -> list[Optimizer]:
    """AdamW for all parameters, or Muon for the hidden matrices and AdamW for the rest."""
    tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    hidden, matrices, vectors = [], [], []
    for weight in (weight for weight in model.parameters() if weight.requires_grad):
        if weight.ndim <= 1:
            vectors.append(weight)
        elif config.optimizer == "muon" and weight.ndim == 2 and min(weight.shape) >= MIN_SIDE and weight not in tables:
            hidden.append(weight)
        else:
            matrices.append(weight)
    decay = {"weight_decay": config.weight_decay}
    adamw = AdamW([{"params": matrices, **decay}, {"params": vectors, "weight_decay": 0.0}], fused=True)
    return [adamw, Muon(hidden, decay)] if hidden else [adamw]


def _orthogonalise(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
