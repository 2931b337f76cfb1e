"""Losses on node embeddings. Each is a mean where the paper sums, so that its weight suits any batch size."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize


def info_nce(primary: Tensor, stable: Tensor, temperature: float) -> Tensor:
    """Equation 12. Row i of `primary` [N, D] must pick row i of `stable` [N, D] by cosine similarity."""
    similarity = normalize(primary) @ normalize(stable).T / temperature
    return cross_entropy(similarity, torch.arange(len(primary), device=primary.device))


def adversarial_push(primary: Tensor, stable: Tensor, temperature: float, epsilon: float) -> Tensor:
    """Equation 17: the step of at most `epsilon` in each coordinate that raises the contrastive loss fastest."""
    probe = primary.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(info_nce(probe, stable, temperature), probe)
    return epsilon * gradient.sign()
