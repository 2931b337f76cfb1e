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
