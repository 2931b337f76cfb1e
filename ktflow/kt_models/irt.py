"""The Rasch model (Rasch, 1960), with questions grouped by concept as in Wilson and others (2016), "Back to the
Basics: Bayesian Extensions of IRT Outperform Neural Networks for Proficiency Estimation".
"""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from ktflow.kt_models.base.config import ModelConfig, Range, TrainingConfig, Weight, config_class
from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.base.model import Batch, Model
from ktflow.kt_models.layers.embeddings import ConceptEmbedding, QuestionOffsets
from ktflow.kt_models.layers.history import state_before


@dataclass(frozen=True)
class Network:
    abilities: Annotated[int, Range(3)] = 41  # points of the grid, which spans four deviations each way


@dataclass(frozen=True)
class Training(TrainingConfig):
    epochs: int = 8
    learning_rate: float = 3e-2
    weight_decay: float = 0.0
    window: int = 1000
    hide_questions: float = 0.0
    question_penalty: Weight = 0.7  # on the squares of the questions' offsets


class IRT(Model):
    """P(right | theta, q) = sigmoid(theta - b_q), where b_q is the difficulty of q's concepts plus its own offset.

    A student's theta has the prior N(mean, spread^2). Its posterior given the history is kept on a grid, [B, T, G], and
    the prediction is the mean chance under it. The cross-entropy of a history is thus its marginal likelihood.
    """

    Config = config_class(Network, Training)
    updatable = True

    def __init__(self, config: ModelConfig[Network], corpus: Corpus) -> None:
        super().__init__(config, corpus)
        self.concepts = ConceptEmbedding(corpus.concepts, 1, deviation=0)
        self.questions = QuestionOffsets(corpus, 1)
        self.mean, self.log_spread = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))
        self.grid = nn.Buffer(torch.linspace(-4, 4, config.network.abilities), persistent=False)  # [G] in deviations

    def forward(self, batch: Batch) -> Tensor:
        ability = self.mean + self.log_spread.exp() * self.grid
        logits = ability - self.concepts(batch.concepts) - self.questions(batch.question)
        right = logsigmoid(logits)
        wrong = right - logits
        evidence = torch.where(batch.correct[..., None] > 0, right, wrong)[:, : batch.depth]
        total = evidence.double().cumsum(1)  # single precision would blur a long history's sum
        posterior = (state_before(total, batch.visible) - self.grid**2 / 2).log_softmax(-1).float()
        return (posterior + right).logsumexp(-1) - (posterior + wrong).logsumexp(-1)

    def loss(self, batch: Batch) -> Tensor:
        return super().loss(batch) + self.config.train.question_penalty * self.questions.penalty()


MODEL = IRT
