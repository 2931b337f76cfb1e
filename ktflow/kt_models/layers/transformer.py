from collections.abc import Callable

from torch import Tensor, nn

from ktflow.kt_models.layers.attention import join_heads, split_heads

# Queries, keys and values, split into heads -> the attended values. It decides which rows each query may see.
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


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
