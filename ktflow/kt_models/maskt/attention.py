"""MASKT's multi-layer attention: within an interaction's views, and from a question to the history."""

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, leaky_relu, pad

from ktflow.kt_models.layers.attention import Attend, join_heads, split_heads

VIEWS = 3


class ViewAttention(nn.Module):
    """Node-level and dimension-level attention (equations 9 to 16). No row's result depends on a later row.

    Each view shows an interaction as one kind of noise would leave it, using earlier rows alone: without its answer
    (fragmentation), with how its answer departs from its twin's (discrepancy), and with the answer before (reordering).
    """

    def __init__(self, width: int, neighbours: int) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.view = nn.Linear(width, VIEWS * (width // 2))
        self.node_score = nn.Parameter(0.1 * torch.randn(2, VIEWS, width // 2))  # for the centre, for the neighbour
        self.view_score = nn.Sequential(nn.Linear(width // 2, 16), nn.Tanh(), nn.Linear(16, 1, bias=False))
        self.answer = nn.Parameter(0.5 * torch.randn(VIEWS, width // 2))
        self.output = nn.Linear(width // 2, width)

    def forward(self, questions: Tensor, answers: Tensor, twin: Tensor) -> Tensor:
        """`questions` is [B, T, D]; `answers` [B, T] is 1, -1, or 0 where hidden; `twin` is [B, T]. -> [B, T, D]"""
        shown = torch.stack([0 * answers, answers - answers.gather(1, twin), pad(answers, (1, 0))[:, :-1]], dim=-1)
        views = self.view(questions).unflatten(-1, (VIEWS, -1))
        views = torch.addcmul(views, shown[..., None], self.answer)  # [B, T, 3, D / 2]

        centre, neighbour = (views[:, :, None] * self.node_score).sum(-1).unbind(2)
        scores = [leaky_relu(centre + _earlier(neighbour, steps, -1e4), 0.2) for steps in range(self.neighbours)]
        weights = torch.stack(scores).softmax(0)[..., None]  # equations 10 and 11
        nodes = elu(torch.stack([weight * _earlier(views, steps) for steps, weight in enumerate(weights)]).sum(0))  # 12
        return self.output((self.view_score(nodes).softmax(2) * nodes).sum(2))  # 14 to 16


def _earlier(values: Tensor, steps: int, fill: float = 0.0) -> Tensor:
    """Each row gets the value of the row `steps` before it."""
    return pad(values, (*[0, 0] * (values.ndim - 2), steps, 0), value=fill)[:, : values.shape[1]] if steps else values


class HistoryAttention(nn.Module):
    """Attention from a question to earlier answers (equations 18 to 21), and their weighted mean (27 to 29).

    The mean needs the attention weights, which fused attention does not return. So two channels of each head's value
    carry phi * answer and phi, and come back weighted.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key = nn.Linear(width, width), nn.Linear(2 * width, width)
        self.value = nn.Linear(2 * width, width - 2 * heads)
        self.relevance = nn.Linear(width, 1)
        self.join = nn.Linear(width - 2 * heads, width)

    def forward(
        self, questions: Tensor, interactions: Tensor, correct: Tensor, attend: Attend
    ) -> tuple[Tensor, Tensor]:
        """[B, T, D], [B, S, D], [B, S] -> the learning state [B, T, D] and the weighted answer [B, T]."""
        right = correct[..., None]
        by_answer = torch.cat([interactions * right, interactions * (1 - right)], dim=-1)
        phi = self.relevance(interactions).sigmoid()
        carried = torch.cat([phi * right, phi], dim=-1)[:, None].expand(-1, self.heads, -1, -1)
        attended = attend(
            split_heads(self.query(questions), self.heads),
            split_heads(self.key(by_answer), self.heads),
            torch.cat([split_heads(self.value(by_answer), self.heads), carried], dim=-1),
        )
        weighted, total = attended[..., -2:].mean(1).unbind(-1)
        return self.join(join_heads(attended[..., :-2])), (weighted + 0.5e-3) / (total + 1e-3)  # 0.5 with no history
