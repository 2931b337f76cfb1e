"""AdamW for all parameters, or Muon for the hidden matrices and AdamW for the rest.

They do without torch.optim's classes, which import torch's compiler: that takes as long as an epoch on a small log.
"""

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from ktflow.nn.config import Schedule

MOMENTUM = 0.9
MIN_SIDE = 16  # a thinner matrix is an input or an output layer
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Optimizer(nn.Module):
    """Its state is its `state_dict`, so it is saved and moved to a device like any module."""

    def __init__(self, weights: list[nn.Parameter], weight_decay: float) -> None:
        super().__init__()
        self.weights, self.weight_decay = weights, weight_decay

    def step(self, learning_rate: float) -> None:
        """Leaves alone a parameter that has no gradient."""
        raise NotImplementedError


class AdamW(Optimizer):
    def __init__(self, weights: list[nn.Parameter], weight_decay: float) -> None:
        super().__init__(weights, weight_decay)
        self.means, self.squares = (_zeros([weight.shape for weight in weights]) for _ in range(2))
        self.steps = _zeros([torch.Size()] * len(weights))

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        states = zip(self.weights, self.means.buffers(), self.squares.buffers(), self.steps.buffers(), strict=True)
        if used := [(weight, weight.grad, *state) for weight, *state in states if weight.grad is not None]:
            weights, gradients, means, squares, steps = map(list, zip(*used, strict=True))
            adamw(
                *(weights, gradients, means, squares, [], steps),
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=learning_rate,
                weight_decay=self.weight_decay,
                eps=1e-8,
                maximize=False,
            )


class Muon(Optimizer):
    """Nesterov momentum with each matrix's update made nearly orthogonal (Jordan and others, 2024).

    torch.optim.Muon does the same in bfloat16, which many CPUs can only emulate. Steps are scaled to AdamW's size.
    """

    def __init__(self, weights: list[nn.Parameter], weight_decay: float) -> None:
        super().__init__(weights, weight_decay)
        self.momenta = _zeros([weight.shape for weight in weights])

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        for weight, momentum in zip(self.weights, self.momenta.buffers(), strict=True):
            if weight.grad is not None:
                update = _orthogonalise(weight.grad.lerp(momentum.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM))
                weight.mul_(1 - learning_rate * self.weight_decay)
                weight.add_(update, alpha=-0.2 * learning_rate * max(weight.shape) ** 0.5)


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
    decay, for_hidden = schedule.weight_decay, Muon if schedule.optimizer == "muon" else AdamW
    return [AdamW(matrices, decay), AdamW(vectors, 0.0), for_hidden(hidden, decay)]


def _zeros(shapes: list[torch.Size]) -> nn.Module:
    state = nn.Module()
    for index, shape in enumerate(shapes):
        state.register_buffer(str(index), torch.zeros(shape))
    return state


def _orthogonalise(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
