"""Deep Knowledge Tracing (Piech and others, 2015): an LSTM over concepts and answers, with an output a concept."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from ktflow.nn.batch import Batch
from ktflow.nn.config import NoPretraining, Schedule
from ktflow.nn.corpus import Corpus
from ktflow.nn.layers.concepts import ConceptEmbedding
from ktflow.nn.layers.dropout import QuickDropout
from ktflow.nn.layers.recurrent import HistoryLSTM
from ktflow.nn.model import Model
from ktflow.ranges import require_range


@dataclass(frozen=True)
class Network:
    width: int = 64
    dropout: float = 0.2

    def __post_init__(self) -> None:
        require_range(self, "width", low=1)
        require_range(self, "dropout", low=0, high=0.9)


@dataclass(frozen=True)
class Training(Schedule):
    epochs: int = 15
    learning_rate: float = 1e-2
    weight_decay: float = 0.1


@dataclass(frozen=True)
class DKTConfig:
    network: Network = field(default_factory=Network)
    pretrain: NoPretraining = field(default_factory=NoPretraining)
    train: Training = field(default_factory=Training)


class DKT(Model):
    Config = DKTConfig

    def __init__(self, config: DKTConfig, corpus: Corpus) -> None:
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
