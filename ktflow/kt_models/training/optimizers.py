"""AdamW for all parameters, or Muon for the hidden matrices and AdamW for the rest."""

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from ktflow.kt_models.base.config import TrainingConfig

MOMENTUM = 0.9
MIN_SIDE = 16  # a thinner matrix is an input or an output layer
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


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
