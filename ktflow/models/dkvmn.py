"""Zhang and others (2017), "Dynamic Key-Value Memory Networks for Knowledge Tracing"."""

from dataclasses import dataclass, field
from typing import Literal

from torch import Tensor, nn

from ktflow.nn.batch import Batch
from ktflow.nn.config import NoPretraining, Schedule
from ktflow.nn.corpus import Corpus
from ktflow.nn.layers.memory import KeyValueMemory, MemorySizes
from ktflow.nn.model import Model


@dataclass(frozen=True)
class Training(Schedule):
    epochs: int = 16
    patience: int = 8  # validation wavers until the learning rate falls
    optimizer: Literal["adamw", "muon"] = "muon"
    learning_rate: float = 2e-2
    weight_decay: float = 0.03


@dataclass(frozen=True)
class DKVMNConfig:
    network: MemorySizes = field(default_factory=MemorySizes)
    pretrain: NoPretraining = field(default_factory=NoPretraining)
    train: Training = field(default_factory=Training)


class DKVMN(Model):
    """logit_t = w . f_t + b, where f_t [B, T, width] sums up what `KeyValueMemory` read for the query."""

    Config = DKVMNConfig

    def __init__(self, config: DKVMNConfig, corpus: Corpus) -> None:
        super().__init__(config, corpus)
        self.memory = KeyValueMemory(corpus.concepts, config.network)
        self.output = nn.Linear(config.network.width, 1)

    def forward(self, batch: Batch) -> Tensor:
        summary, _ = self.memory(batch)
        return self.output(summary).squeeze(-1)


MODEL = DKVMN
