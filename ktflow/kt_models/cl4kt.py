"""Lee and others (2022), "Contrastive Learning for Knowledge Tracing"."""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from ktflow.kt_models.base.config import Count, ModelConfig, MuonTraining, Range, Share, Weight, config_class
from ktflow.kt_models.base.corpus import UNKNOWN_CONCEPT, Corpus
from ktflow.kt_models.base.model import Batch, Model
from ktflow.kt_models.layers.attention import AttentionSizes
from ktflow.kt_models.layers.attention_mask import both_ways_blocks
from ktflow.kt_models.layers.embeddings import AnswerEmbedding, ConceptEmbedding
from ktflow.kt_models.layers.monotonic import KnowledgeRetriever, MonotonicBlock


@dataclass(frozen=True)
class Training(MuonTraining):
    epochs: int = 6
    window: int = 100
    contrast_weight: Weight = 0.1  # lambda; 0 switches the contrastive loss off
    temperature: Annotated[float, Range(0.01)] = 0.05
    crop: Count = 24  # interactions in a view, at most
    mask_share: Share = 0.2
    replace_share: Share = 0.3
    permute_share: Share = 0.3


class CL4KT(Model):
    """`KnowledgeRetriever` over concepts, whose two encoders also learn to tell two views of a history from others.

    z = the mean over a view's rows of an encoder's output, looking both ways   [B, D]
    L + lambda (InfoNCE(z_questions, z'_questions) + InfoNCE(z_interactions, z'_interactions))
    The second view with its answers reversed gives the interactions' hard negatives.
    """

    Config = config_class(AttentionSizes, Training)
    updatable = True

    def __init__(self, config: ModelConfig[AttentionSizes], corpus: Corpus) -> None:
        super().__init__(config, corpus)
        self.concepts = ConceptEmbedding(corpus.concepts, config.network.width, deviation=0.5)
        self.answers = AnswerEmbedding(corpus.concepts, config.network.width)
        self.retriever = KnowledgeRetriever(config.network)

    def forward(self, batch: Batch) -> Tensor:
        return self.retriever(self.concepts(batch.concepts), self.answers(batch.concepts, batch.correct), batch)

    def loss(self, batch: Batch) -> Tensor:
        weight = self.config.train.contrast_weight
        return super().loss(batch) + (weight * self._contrast(batch) if weight else 0)

    def view(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The concepts [B, S, K], answers [B, S] and mask [B, S] of a random crop, permuted, replaced and masked."""
        shares, device = self.config.train, batch.mask.device
        places = torch.arange(min(shares.crop, batch.mask.shape[1]), device=device)
        length = batch.mask.sum(1, keepdim=True)
        kept = length.clamp(max=len(places))

        def random_start(span: Tensor, within: Tensor) -> Tensor:
            return (torch.rand(span.shape, device=device) * (within - span + 1)).long()

        span = (shares.permute_share * kept).long()
        start = random_start(span, kept)
        shuffled = start + (span - 1) * torch.rand(len(span), len(places), device=device)
        order = torch.where((places >= start) & (places < start + span), shuffled, places).argsort(1)
        rows = torch.arange(len(order), device=device)[:, None], random_start(kept, length) + order
        concepts, correct = batch.concepts[rows], batch.correct[rows]

        replaced, masked = torch.rand(2, *correct.shape, 1, device=device)
        substitutes = self._substitutes(batch)[correct.long()[..., None], concepts]
        altered = torch.where(replaced < shares.replace_share, substitutes, concepts)
        altered = altered.masked_fill(masked < shares.mask_share, UNKNOWN_CONCEPT)
        return torch.where(concepts > UNKNOWN_CONCEPT, altered, concepts), correct, places < kept

    def _substitutes(self, batch: Batch) -> Tensor:
        """[2, concepts] the next harder concept, for a wrong answer, and the next easier, for a right one."""
        real = batch.mask[..., None].expand_as(batch.concepts)
        counts = torch.stack([real * batch.correct[..., None], real], dim=-1).flatten(end_dim=-2)
        totals = counts.new_zeros(self.concepts.num_embeddings, 2).index_add_(0, batch.concepts.flatten(), counts)
        by_ease = ((totals[:, 0] + 1) / (totals[:, 1] + 2)).argsort()
        rank = by_ease.argsort()
        return by_ease[torch.stack([rank - 1, rank + 1]).clamp(0, len(rank) - 1)].clamp(min=UNKNOWN_CONCEPT)

    def _contrast(self, batch: Batch) -> Tensor:
        (concepts, correct, mask), (other_concepts, other_correct, _) = self.view(batch), self.view(batch)
        questions = self.concepts(torch.cat([concepts, other_concepts]))
        interactions = self.answers(
            torch.cat([concepts, other_concepts, other_concepts]),
            torch.cat([correct, other_correct, 1 - other_correct]),
        )
        encoders = self.retriever
        return self._info_nce(encoders.question_encoder, questions, mask) + self._info_nce(
            encoders.interaction_encoder, interactions, mask
        )

    def _info_nce(self, encoder: MonotonicBlock, views: Tensor, mask: Tensor) -> Tensor:
        """`views` is [views * B, S, D]. Each history of the first view must pick itself in the second among all."""
        students = len(mask)
        mask = mask.repeat(len(views) // students, 1)
        pooled = normalize((encoder(views, views, both_ways_blocks(mask)) * mask[..., None]).sum(1))
        similarity = pooled[:students] @ pooled[students:].T / self.config.train.temperature
        return cross_entropy(similarity, torch.arange(students, device=mask.device))


MODEL = CL4KT
