from dataclasses import dataclass
from typing import Literal

from ktflow.kt_models.base.config import Count, Dropout, Share, TrainingConfig, Weight
from ktflow.kt_models.layers.attention_sizes import HeadSizes


@dataclass(frozen=True)
class Network(HeadSizes):
    span: Count = 200  # how many interactions back one attention layer looks
    neighbours: Count = 3  # an interaction and those just before it, in node-level attention
    dropout: Dropout = 0.1
    screening: bool = True
    multi_layer_attention: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width < 4 * self.heads:
            raise ValueError(f"width is {self.width}, but must be at least {4 * self.heads}")


@dataclass(frozen=True)
class Restoration(TrainingConfig):
    epochs: int = 3  # 0 switches pretraining off
    window: int = 100
    noise: Literal["maskt", "bart"] = "maskt"
    masks: Literal["dynamic", "static"] = "dynamic"
    fragmentation: Share = 0.3  # share of answers hidden; 0 switches this noise off, as for the next two
    discrepancy: Share = 0.3  # share of contradicting pairs that lose one answer
    reordering: Share = 0.15  # share of answers shifted against their questions
    order_penalty: Weight = 0.1  # lambda of equation 8


@dataclass(frozen=True)
class Training(TrainingConfig):
    epochs: int = 7
    learning_rate: float = 6e-3
    weight_decay: float = 0.1
    averaging: float = 1.0
    relevance_weight: Share = 0.01  # lambda of equation 31
    balance_threshold: Share = 0.3  # lambda of equation 32
