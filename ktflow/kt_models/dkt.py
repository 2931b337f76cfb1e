"""Deep Knowledge Tracing (Piech and others, 2015): an LSTM over concepts and answers, with an output a concept."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ktflow.kt_models.base.config import Count, Dropout, ModelConfig, TrainingConfig, config_class
from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.base.model import Batch, Model
from ktflow.kt_models.layers.dropout import QuickDropout
from ktflow.kt_models.layers.embeddings import ConceptEmbedding
from ktflow.kt_models.layers.history import HistoryLSTM


@dataclass(frozen=True)
class Network:
    width: Count = 64
    dropout: Dropout = 0.2


@dataclass(frozen=True)
class Training(TrainingConfig):
    epochs: int = 15
    learning_rate: float = 1e-2
    weight_decay: float = 0.1


class DKT(Model):
    Config = config_class(Network, Training)
    updatable = True

    def __init__(self, config: ModelConfig[Network], corpus: Corpus) -> None:
        super().__init__(config, corpus)
        width = config.network.width
        self.right = ConceptEmbedding(corpus.concepts, width, deviation=0.3)
        self.wrong = ConceptEmbedding(corpus.concepts, width, deviation=0.3)
        self.history = HistoryLSTM(width, width)
        self.dropout = QuickDropout(config.network.dropout)
        self.output = ConceptEmbedding(corpus.concepts, width + 1)  # each concept's weights and bias

    def forward(self, batch: Batch) -> Tensor:
        return self.logits(self.states(batch), batch)

    def states(self, batch: Batch) -> Tensor:
        interactions = torch.lerp(self.wrong(batch.concepts), self.right(batch.concepts), batch.correct[..., None])
        return self.history(interactions, batch)

    def logits(self, states: Tensor, batch: Batch) -> Tensor:
        output = self.output(batch.concepts)
        return (self.dropout(states) * output[..., :-1]).sum(-1) + output[..., -1]


MODEL = DKT
