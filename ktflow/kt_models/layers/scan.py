from typing import Any

import torch
from torch import Tensor


def linear_scan(keep: Tensor, add: Tensor) -> Tensor:
    """state_t = keep_t * state_(t-1) + add_t from zeros, in linear work and log T rounds. All [B, T, ...]."""
    return _LinearScan.apply(keep, add)


class _LinearScan(torch.autograd.Function):
    """The gradient is the same scan backwards in time, so the rounds need not be recorded."""

    @staticmethod
    def forward(context: Any, keep: Tensor, add: Tensor) -> Tensor:
        states = add.clone()
        _scan_in_place(keep, states)
        context.save_for_backward(keep, states)
        return states

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        keep, states = context.saved_tensors
        backwards = -torch.arange(keep.shape[1], device=keep.device) % keep.shape[1]  # 0, T - 1, T - 2 ... 1
        of_add = gradient.flip(1)
        _scan_in_place(keep.index_select(1, backwards), of_add)
        of_add = of_add.flip(1)
        return states.roll(1, dims=1).mul_(of_add).index_fill_(1, backwards[:1], 0), of_add


def _scan_in_place(keep: Tensor, states: Tensor) -> None:
    """Joins neighbouring steps into pairs, scans the pairs, then fills in the steps between."""
    if states.shape[1] > 1:
        states[:, 1::2].addcmul_(keep[:, 1::2], states[:, :-1:2])
        _scan_in_place(keep[:, 1::2] * keep[:, :-1:2], states[:, 1::2])
        states[:, 2::2].addcmul_(keep[:, 2::2], states[:, 1:-1:2])
