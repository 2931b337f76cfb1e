"""Yeung (2019), "Deep-IRT: Make Deep Learning Based Knowledge Tracing Explainable Using Item Response Theory"."""

from torch import Tensor, nn

from ktflow.kt_models.base.config import ModelConfig
from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.base.model import Batch, Model
from ktflow.kt_models.dkvmn import DKVMN
from ktflow.kt_models.layers.memory import KeyValueMemory, MemorySizes

ABILITY_SCALE = 3.0


class DeepIRT(Model):
    """`KeyValueMemory` gives a summary f_t and the concepts' embedding k_t, each [B, T, width].

    theta_t = tanh(W_theta f_t),  beta_t = tanh(W_beta k_t),  logit_t = 3 theta_t - beta_t
    """

    Config = DKVMN.Config
    updatable = True

    def __init__(self, config: ModelConfig[MemorySizes], corpus: Corpus) -> None:
        super().__init__(config, corpus)
        self.memory = KeyValueMemory(corpus.concepts, config.network)
        self.ability, self.difficulty = (nn.Linear(config.network.width, 1) for _ in range(2))

    def forward(self, batch: Batch) -> Tensor:
        summary, concepts = self.memory(batch)
        return (ABILITY_SCALE * self.ability(summary).tanh() - self.difficulty(concepts).tanh()).squeeze(-1)


MODEL = DeepIRT
