"""Vie and Kashima (2019), "Knowledge Tracing Machines: Factorization Machines for Knowledge Tracing"."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ktflow.kt_models.base.config import ModelConfig, TrainingConfig, Weight, Whole, config_class
from ktflow.kt_models.base.corpus import NO_CONCEPT, Corpus
from ktflow.kt_models.base.model import Batch, Model
from ktflow.kt_models.layers.embeddings import QuestionOffsets
from ktflow.kt_models.layers.history import find_earlier


@dataclass(frozen=True)
class Network:
    width: Whole = 5  # 0 leaves a logistic regression


@dataclass(frozen=True)
class Training(TrainingConfig):
    epochs: int = 8
    learning_rate: float = 2e-2
    window: int = 1000
    hide_questions: float = 0.0
    question_penalty: Weight = 0.7  # on the squares of the questions' biases
    factor_penalty: Weight = 10.0  # on the squares of their factors


class KTM(Model):
    """logit = mu + sum_i w_i x_i + sum_(i<j) x_i x_j <v_i, v_j>

    x is 1 for the question and for each of its K concepts, and log(1 + n) for the student's n wins, and n fails, on
    each of those. So 1 + 3K entries are not zero.
    """

    Config = config_class(Network, Training)
    updatable = True

    def __init__(self, config: ModelConfig[Network], corpus: Corpus) -> None:
        super().__init__(config, corpus)
        width = config.network.width
        self.mean = nn.Parameter(torch.zeros(1))
        self.question_bias, self.question_factors = QuestionOffsets(corpus, 1), QuestionOffsets(corpus, width)
        self.concepts = nn.Embedding(corpus.concepts, 3 * (1 + width))  # w and v of the concept, its wins and its fails
        nn.init.normal_(self.concepts.weight, std=0.05)

    def forward(self, batch: Batch) -> Tensor:
        outcomes = 2 * batch.concepts + batch.correct.long()[..., None]
        wins, fails = (find_earlier(outcomes, 2 * batch.concepts + right, batch.visible).count for right in (1, 0))
        x = torch.stack([torch.ones_like(wins), wins.log1p(), fails.log1p()], dim=-1)
        x = x * (batch.concepts != NO_CONCEPT)[..., None]
        of_concepts = (x[..., None] * self.concepts(batch.concepts).unflatten(-1, (3, -1))).flatten(2, 3)
        of_question = torch.cat([self.question_bias(batch.question), self.question_factors(batch.question)], dim=-1)
        terms = torch.cat([of_question[:, :, None], of_concepts], dim=2)  # [B, T, 1 + 3K, 1 + width]
        biases, factors = terms[..., 0], terms[..., 1:]
        return self.mean + biases.sum(2) + (factors.sum(2).square() - factors.square().sum(2)).sum(-1) / 2

    def loss(self, batch: Batch) -> Tensor:
        weights = self.config.train
        biases, factors = self.question_bias.penalty(), self.question_factors.penalty()
        return super().loss(batch) + weights.question_penalty * biases + weights.factor_penalty * factors


MODEL = KTM
