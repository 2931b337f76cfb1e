"""Multi-head attention to a student's history."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from ktflow.kt_models.base.config import Count, Dropout

QUERIES_A_BLOCK = 256
# Queries, keys and values, split into heads -> the attended values. It decides which rows each query may see.
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class HeadSizes:
    """A width that attention heads divide among them."""

    width: Count = 64
    heads: Count = 4

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError(f"width is {self.width}, but must be a multiple of heads ({self.heads})")


@dataclass(frozen=True)
class AttentionSizes(HeadSizes):
    """The `network` section that the attentive baselines share."""

    reach: Count = 100  # the latest interactions that one attention layer looks at
    dropout: Dropout = 0.1


def attend_to_history(
    query: Tensor, key: Tensor, value: Tensor, visible: Tensor, window: int, slopes: Tensor
) -> Tensor:
    """Attention from each query to the last `window` rows that it may see. A query that sees none gets zeros.

    `query` is [B, H, T, D]; `key` and `value` are [B, H, S, D]; `visible` [B, T] counts the rows that a query may see.
    `slopes` [H] is taken off a head's score for each step back. Long histories go by blocks, so cost is linear in T.
    """
    if visible.shape[1] <= QUERIES_A_BLOCK and key.shape[2] <= QUERIES_A_BLOCK + window:
        return _attend(query, key, value, visible, window, slopes)
    blocks = []
    for queries, sees in zip(query.split(QUERIES_A_BLOCK, dim=2), visible.split(QUERIES_A_BLOCK, dim=1), strict=True):
        first, last = max(int(sees.min()) - window, 0), max(int(sees.max()), 1)
        blocks.append(_attend(queries, key[:, :, first:last], value[:, :, first:last], sees - first, window, slopes))
    return torch.cat(blocks, dim=2)


def head_slopes(heads: int, steepest: float) -> Tensor:
    """[H] each head looks four times as far back as the one before."""
    return steepest * 0.25 ** torch.arange(heads)


def split_heads(values: Tensor, heads: int) -> Tensor:
    """[B, T, H * D] -> [B, H, T, D]"""
    return values.unflatten(-1, (heads, -1)).transpose(1, 2)


def join_heads(values: Tensor) -> Tensor:
    """[B, H, T, D] -> [B, T, H * D]"""
    return values.transpose(1, 2).flatten(2)


def _attend(query: Tensor, key: Tensor, value: Tensor, visible: Tensor, window: int, slopes: Tensor) -> Tensor:
    sees = visible[:, None, :, None]
    # Not every kernel copes with a query that sees nothing, so it is shown the first row and its result is dropped.
    steps_back = (sees.clamp(min=1) - 1 - torch.arange(key.shape[2], device=key.device)).float()
    bias = torch.zeros_like(steps_back).masked_fill_((steps_back < 0) | (steps_back >= window), -torch.inf)
    bias = torch.addcmul(bias, steps_back, slopes[:, None, None], value=-1)
    return scaled_dot_product_attention(query, key, value, attn_mask=bias) * (sees > 0)


class AttentionBlock(nn.Module):
    """Multi-head attention and a feed-forward layer, each with a residual connection and layer normalisation."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.join = (nn.Linear(width, width) for _ in range(4))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, attend: Attend) -> Tensor:
        """[B, T, D], [B, S, D], [B, S, D] -> [B, T, D]"""
        parts = self.query(queries), self.key(keys), self.value(values)
        mixed = queries + self.join(join_heads(attend(*(split_heads(part, self.heads) for part in parts))))
        return self.norm(mixed + self.feed_forward(mixed))
