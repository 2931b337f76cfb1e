from dataclasses import dataclass, field
from typing import Literal

from ktflow.nn.config import Schedule
from ktflow.ranges import require_multiple, require_range


@dataclass(frozen=True)
class Network:
    width: int = 64
    heads: int = 4
    span: int = 200  # how many interactions back one attention layer looks
    neighbours: int = 3  # an interaction and those just before it, in node-level attention
    dropout: float = 0.1
    screening: bool = True
    multi_layer_attention: bool = True

    def __post_init__(self) -> None:
        require_range(self, "heads", "span", "neighbours", low=1)
        require_range(self, "width", low=4 * self.heads)
        require_multiple(self, "width", of="heads")
        require_range(self, "dropout", low=0, high=0.9)


@dataclass(frozen=True)
class Restoration(Schedule):
    epochs: int = 3  # 0 switches pretraining off
    window: int = 100
    noise: Literal["maskt", "bart"] = "maskt"
    masks: Literal["dynamic", "static"] = "dynamic"
    fragmentation: float = 0.3  # share of answers hidden; 0 switches this noise off, as for the next two
    discrepancy: float = 0.3  # share of contradicting pairs that lose one answer
    reordering: float = 0.15  # share of answers shifted against their questions
    order_penalty: float = 0.1  # lambda of equation 8

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "fragmentation", "discrepancy", "reordering", low=0, high=1)
        require_range(self, "order_penalty", low=0)


@dataclass(frozen=True)
class Training(Schedule):
    epochs: int = 7
    learning_rate: float = 6e-3
    weight_decay: float = 0.1
    averaging: float = 1.0
    relevance_weight: float = 0.01  # lambda of equation 31
    balance_threshold: float = 0.3  # lambda of equation 32

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "relevance_weight", "balance_threshold", low=0, high=1)


@dataclass(frozen=True)
class MASKTConfig:
    network: Network = field(default_factory=Network)
    pretrain: Restoration = field(default_factory=Restoration)
    train: Training = field(default_factory=Training)
