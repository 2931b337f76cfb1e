"""Ghosh, Heffernan and Lan (2020), "Context-Aware Attentive Knowledge Tracing"."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ktflow.kt_models.base.config import ModelConfig, MuonTraining, Weight, config_class
from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.base.model import Batch, Model
from ktflow.kt_models.layers.attention import AttentionSizes
from ktflow.kt_models.layers.embeddings import ConceptEmbedding, QuestionOffsets
from ktflow.kt_models.layers.monotonic import KnowledgeRetriever


@dataclass(frozen=True)
class Training(MuonTraining):
    epochs: int = 8
    window: int = 100
    averaging: float = 0.5
    question_penalty: Weight = 12.0  # on the squares of mu


class AKT(Model):
    """Rasch embeddings, read by `KnowledgeRetriever`. For a question q on concept c, answered r:

    x = c_c + mu_q d_c                     [B, T, D], where the difficulty mu_q is a scalar
    y = c_c + g_r + mu_q (d_c + h_r)       [B, T, D]
    """

    Config = config_class(AttentionSizes, Training)
    updatable = True

    def __init__(self, config: ModelConfig[AttentionSizes], corpus: Corpus) -> None:
        super().__init__(config, corpus)
        width = config.network.width
        self.concepts = ConceptEmbedding(corpus.concepts, width, deviation=0.5)
        self.difficulty = QuestionOffsets(corpus, 1)
        # d_c is a shared direction plus the concept's own, so that mu means the same on every concept from the start.
        self.variation = ConceptEmbedding(corpus.concepts, width)
        self.shared_variation = nn.Parameter(0.5 * torch.randn(width))
        self.answers, self.answer_variation = nn.Embedding(2, width), nn.Embedding(2, width)
        nn.init.normal_(self.answers.weight, std=0.5)
        nn.init.zeros_(self.answer_variation.weight)
        self.retriever = KnowledgeRetriever(config.network)

    def forward(self, batch: Batch) -> Tensor:
        difficulty, answer = self.difficulty(batch.question), batch.correct.long()
        variation = self.variation(batch.concepts) + self.shared_variation
        questions = self.concepts(batch.concepts) + difficulty * variation
        interactions = questions + self.answers(answer) + difficulty * self.answer_variation(answer)
        return self.retriever(questions, interactions, batch)

    def loss(self, batch: Batch) -> Tensor:
        return super().loss(batch) + self.config.train.question_penalty * self.difficulty.penalty()


MODEL = AKT
