"""The attention of Ghosh, Heffernan and Lan (2020), "Context-Aware Attentive Knowledge Tracing"."""

from functools import partial

import torch
from torch import Tensor, nn

from ktflow.kt_models.base.model import Batch
from ktflow.kt_models.layers.attention import AttentionBlock, AttentionSizes, head_slopes
from ktflow.kt_models.layers.attention_mask import HIDDEN, Block, history_blocks
from ktflow.kt_models.layers.dropout import QuickDropout

MAX_FADING = 30.0  # spares the processor denormal numbers


class MonotonicBlock(nn.Module):
    """An attention block whose scores fade with distance. Queries and keys share one projection.

    s(t, u) = exp(-theta d(t, u)) q_t . k_u / sqrt(D), with a learnt theta > 0 for each head
    d(t, u) = |t - u| * the share of plain attention that t gives to the rows after u, up to itself
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.block = AttentionBlock(width, heads)
        self.block.key = self.block.query
        self.log_theta = nn.Parameter(head_slopes(heads, steepest=0.5).log())

    def forward(self, queries: Tensor, values: Tensor, blocks: list[Block]) -> Tensor:
        """[B, T, D], [B, T, D] -> [B, T, D]. The queries are also the keys."""
        return self.block(queries, queries, values, partial(self.attend, blocks=blocks))

    def attend(self, query: Tensor, key: Tensor, value: Tensor, blocks: list[Block]) -> Tensor:
        """All [B, H, T, D]. A query that sees nothing gets zeros."""
        query = query * query.shape[-1] ** -0.5
        return torch.cat([self._attend(*block.cut(query, key, value), block) for block in blocks], dim=2)

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, block: Block) -> Tensor:
        scores, bias = query @ key.mT, ~block.shown * HIDDEN
        with torch.no_grad():
            share = (scores + bias).softmax(-1).cumsum(-1)
            up_to_own = share.diagonal(key.shape[2] - query.shape[2], dim1=2, dim2=3)
            distance = (share - up_to_own[..., None]).abs_().mul_(block.steps)
            theta = self.log_theta.exp()[:, None, None]
            distance.clamp_(max=MAX_FADING / theta)
        fading = (distance * -self.log_theta.exp()[:, None, None]).exp_()
        weights = torch.addcmul(bias, scores, fading).softmax(-1)
        return weights.to(value.dtype) @ value * block.shown.any(-1, keepdim=True)


class KnowledgeRetriever(nn.Module):
    """Encodes questions and interactions in their context, then retrieves from the history what bears on each query.

    x'_t = Encoder(x_1 ... x_t),  y'_t = Encoder(y_1 ... y_t)
    h_t = attention from x'_t to the keys x'_u and the values y'_u of u < t
    logit = MLP([h_t, x_t])
    """

    def __init__(self, sizes: AttentionSizes) -> None:
        super().__init__()
        width, self.reach = sizes.width, sizes.reach
        self.question_encoder, self.interaction_encoder, self.retriever = (
            MonotonicBlock(width, sizes.heads) for _ in range(3)
        )
        self.dropout = QuickDropout(sizes.dropout)
        self.output = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, questions: Tensor, interactions: Tensor, batch: Batch) -> Tensor:
        """[B, T, D], [B, T, D] -> [B, T]"""
        with_own = history_blocks(batch, self.reach, own=True)
        keys = self.question_encoder(questions, questions, with_own)
        values = self.dropout(self.interaction_encoder(interactions, interactions, with_own))
        knowledge = self.retriever(keys, values, history_blocks(batch, self.reach, own=False))
        return self.output(self.dropout(torch.cat([knowledge, questions], dim=-1))).squeeze(-1)
