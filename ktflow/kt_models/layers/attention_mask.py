"""Which rows each query may attend to, where a query also attends to itself or its scores need reshaping."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from ktflow.kt_models.base.model import Batch

QUERIES_A_BLOCK = 128
HIDDEN = -1e9  # finite, so that a query that sees nothing gets no NaN


@dataclass(frozen=True)
class Block:
    """Q neighbouring queries, and the S rows that they may need, in order. The last Q rows are the queries' own."""

    queries: slice
    rows: Tensor  # [S]
    steps: Tensor  # [B, 1, Q, S] from the query to the row: 0 to its own, 1 to the last of its history
    shown: Tensor  # [B, 1, Q, S]

    def cut(self, query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each [B, H, T, D] -> [B, H, Q, D], [B, H, S, D], [B, H, S, D]"""
        if len(self.rows) == query.shape[2] and not self.queries.start:
            return query, key, value
        return query[:, :, self.queries], key.index_select(2, self.rows), value.index_select(2, self.rows)


def history_blocks(batch: Batch, window: int, own: bool) -> list[Block]:
    """Each query sees the last `window` rows of its history and, with `own`, itself. Cost is linear in T.

    A result that rests on a row's own answer is for use as history only.
    """
    blocks, length = [], batch.visible.shape[1]
    for start in range(0, length, QUERIES_A_BLOCK):
        queries = slice(start, min(start + QUERIES_A_BLOCK, length))
        sees = batch.host.visible[:, queries]
        first, last = max(int(sees.min()) - window, 0), min(int(sees.max()), start)
        places = torch.arange(start, queries.stop, device=batch.visible.device)
        rows = torch.cat([torch.arange(first, last, device=places.device), places])
        steps = (batch.visible[:, None, queries, None] - rows).clamp(min=0).float()
        shown = (steps > 0) & (steps <= window)
        blocks.append(Block(queries, rows, steps, shown | (rows == places[:, None]) if own else shown))
    return blocks


def both_ways_blocks(mask: Tensor) -> list[Block]:
    """Each row sees all those of `mask` [B, T], later ones too. A prediction must never use it."""
    rows = torch.arange(mask.shape[1], device=mask.device)
    steps = (rows[:, None] - rows).abs().float().expand(len(mask), 1, -1, -1)
    return [Block(slice(0, len(rows)), rows, steps, mask[:, None, None])]


def attend_in_blocks(query: Tensor, key: Tensor, value: Tensor, blocks: list[Block], slopes: Tensor) -> Tensor:
    """All [B, H, T, D]. `slopes` [H] is taken off a head's score for each step. Every query must see some row."""
    parts = []
    for block in blocks:
        bias = (block.steps * -slopes[:, None, None]).masked_fill_(~block.shown, HIDDEN)
        parts.append(scaled_dot_product_attention(*block.cut(query, key, value), attn_mask=bias.to(query.dtype)))
    return torch.cat(parts, dim=2)
