"""What each query may read of its history: a recurrent state, or its earlier rows of one kind."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ktflow.kt_models.base.model import Batch


def state_before(states: Tensor, visible: Tensor) -> Tensor:
    """For each query, the state after the last row that it sees, or zeros if it sees none.

    `states` [B, S, D] holds the state after each row; `visible` is [B, T]; the result is [B, T, D].
    """
    padded = pad(states, (0, 0, 1, 0))
    rows = visible + torch.arange(len(states), device=visible.device)[:, None] * padded.shape[1]
    return padded.flatten(end_dim=1).index_select(0, rows.flatten()).unflatten(0, visible.shape)


class HistoryLSTM(nn.Module):
    """An LSTM over the interactions, read for each query where its history ends."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, width, batch_first=True)

    def forward(self, interactions: Tensor, batch: Batch) -> Tensor:
        """[B, at least batch.depth, inputs] -> [B, T, width]"""
        # Under mixed precision cuDNN may run an LSTM in float16, where small gradients vanish.
        with torch.autocast("cuda" if interactions.is_cuda else "cpu", enabled=False):
            states, _ = self.lstm(interactions[:, : batch.depth].float())
        return state_before(states, batch.visible)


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
