"""AdamW for all parameters, or Muon for the hidden matrices and AdamW for the rest."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from ktflow.nn.config import Schedule

MOMENTUM = 0.9
MIN_SIDE = 16  # a thinner matrix is an input or an output layer
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


def make_optimizers(model: nn.Module, schedule: Schedule) -> list[Optimizer]:
    tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    hidden, matrices, vectors = [], [], []
    for parameter in model.parameters():
        if not parameter.requires_grad:
            continue
        if parameter.ndim <= 1:
            vectors.append(parameter)
        elif parameter.ndim == 2 and min(parameter.shape) >= MIN_SIDE and parameter not in tables:
            hidden.append(parameter)
        else:
            matrices.append(parameter)
    decay = schedule.weight_decay
    muon = [Muon(hidden, decay)] if schedule.optimizer == "muon" and hidden else []
    groups: list[dict[str, Any]] = [
        {"params": matrices if muon else matrices + hidden},
        {"params": vectors, "weight_decay": 0.0},
    ]
    return [AdamW(groups, weight_decay=decay, fused=True), *muon]


class Muon(Optimizer):
    """Nesterov momentum with each matrix's update made nearly orthogonal (Jordan and others, 2024).

    torch.optim.Muon does the same in bfloat16, which many CPUs can only emulate. Steps are scaled to AdamW's size.
    """

    def __init__(self, parameters: list[nn.Parameter], weight_decay: float) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for parameter in group["params"]:
            if parameter.grad is None:
                continue
            if not self.state[parameter]:
                self.state[parameter]["momentum"] = torch.zeros_like(parameter)
            momentum = self.state[parameter]["momentum"].lerp_(parameter.grad, 1 - MOMENTUM)
            update = _orthogonalise(parameter.grad.lerp(momentum, MOMENTUM))
            parameter.mul_(1 - group["lr"] * group["weight_decay"])
            parameter.add_(update, alpha=-0.2 * group["lr"] * max(parameter.shape) ** 0.5)


def _orthogonalise(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
