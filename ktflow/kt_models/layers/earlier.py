"""Finds each query's earlier rows of a kind, such as those on its concept, by sorting."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Earlier:
    """For each of the K keys that a query wants, the rows of its history that carry that key."""

    count: Tensor  # [B, T, K]
    end: Tensor  # [B, T * K] the place in `rows` just after the latest of them
    rows: Tensor  # [B, T * K] by key, then by position

    def latest(self, back: int = 0) -> Tensor:
        """[B, T, K] the position of the latest row but `back`. It means nothing unless `count > back`."""
        return self.rows.gather(1, (self.end - 1 - back).clamp(min=0)).view_as(self.count)


def find_earlier(keys: Tensor, wanted: Tensor, visible: Tensor) -> Earlier:
    """`keys` and `wanted` are [B, T, K] whole numbers; `visible` is [B, T]."""
    length = keys.shape[1]
    entries = (keys * length + torch.arange(length, device=keys.device)[:, None]).flatten(1).sort().values
    first = torch.searchsorted(entries, (wanted * length).flatten(1))
    end = torch.searchsorted(entries, (wanted * length + visible[..., None]).flatten(1))
    return Earlier((end - first).view_as(wanted), end, entries % length)
