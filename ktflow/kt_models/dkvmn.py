"""Zhang and others (2017), "Dynamic Key-Value Memory Networks for Knowledge Tracing"."""

from dataclasses import dataclass

from torch import Tensor, nn

from ktflow.kt_models.base.config import ModelConfig, MuonTraining, config_class
from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.base.model import Batch, Model
from ktflow.kt_models.layers.memory import KeyValueMemory, MemorySizes


@dataclass(frozen=True)
class Training(MuonTraining):
    epochs: int = 16
    patience: int = 8  # validation wavers until the learning rate falls
    learning_rate: float = 2e-2
    weight_decay: float = 0.03


class DKVMN(Model):
    """logit_t = w . f_t + b, where f_t [B, T, width] sums up what `KeyValueMemory` read for the query."""

    Config = config_class(MemorySizes, Training)
    updatable = True

    def __init__(self, config: ModelConfig[MemorySizes], corpus: Corpus) -> None:
        super().__init__(config, corpus)
        self.memory = KeyValueMemory(corpus.concepts, config.network)
        self.output = nn.Linear(config.network.width, 1)

    def forward(self, batch: Batch) -> Tensor:
        summary, _ = self.memory(batch)
        return self.output(summary).squeeze(-1)


MODEL = DKVMN
