import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

QUERIES_A_BLOCK = 256


def attend_to_history(
    query: Tensor, key: Tensor, value: Tensor, visible: Tensor, window: int, slopes: Tensor | None = None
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


def attend_both_ways(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, slopes: Tensor) -> Tensor:
    """Attention to every row of `mask` [B, T], later ones too. For restoration only: a prediction must never use it."""
    steps = torch.arange(mask.shape[1], device=mask.device)
    bias = -slopes[:, None, None] * (steps[:, None] - steps).abs()
    return scaled_dot_product_attention(query, key, value, attn_mask=bias.where(mask[:, None, None], -torch.inf))


def head_slopes(heads: int, steepest: float) -> Tensor:
    """[H] each head looks four times as far back as the one before."""
    return steepest * 0.25 ** torch.arange(heads)


def split_heads(values: Tensor, heads: int) -> Tensor:
    """[B, T, H * D] -> [B, H, T, D]"""
    return values.unflatten(-1, (heads, -1)).transpose(1, 2)


def join_heads(values: Tensor) -> Tensor:
    """[B, H, T, D] -> [B, T, H * D]"""
    return values.transpose(1, 2).flatten(2)


def _attend(query: Tensor, key: Tensor, value: Tensor, visible: Tensor, window: int, slopes: Tensor | None) -> Tensor:
    sees = visible[:, None, :, None]
    # Not every kernel copes with a query that sees nothing, so it is shown the first row and its result is dropped.
    steps_back = (sees.clamp(min=1) - 1 - torch.arange(key.shape[2], device=key.device)).float()
    bias = torch.zeros_like(steps_back).masked_fill_((steps_back < 0) | (steps_back >= window), -torch.inf)
    if slopes is not None:
        bias = torch.addcmul(bias, steps_back, slopes[:, None, None], value=-1)
    return scaled_dot_product_attention(query, key, value, attn_mask=bias) * (sees > 0)
