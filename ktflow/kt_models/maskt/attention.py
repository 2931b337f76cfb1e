import torch
from torch import Tensor, nn

from ktflow.kt_models.layers.attention import join_heads, split_heads
from ktflow.kt_models.layers.transformer import Attend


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
