from dataclasses import dataclass, field
from typing import Literal

from ktflow.nn.config import NoPretraining, Schedule
from ktflow.ranges import require_range


@dataclass(frozen=True)
class Network:
    width: int = 64
    members: int = 2  # networks whose logits are averaged
    dropout: float = 0.15
    recurrent: bool = True
    question_embeddings: bool = True
    screening: bool = True  # leave out the log's extra columns that the forest dropped
    without: tuple[str, ...] = ()  # feature groups to leave out

    def __post_init__(self) -> None:
        require_range(self, "width", "members", low=1)
        require_range(self, "dropout", low=0, high=0.9)


@dataclass(frozen=True)
class Training(Schedule):
    epochs: int = 12
    patience: int = 6
    optimizer: Literal["adamw", "muon"] = "muon"
    learning_rate: float = 0.016
    weight_decay: float = 0.3
    averaging: float = 0.5
    monotony: float = 2.0
    outcome_weight: float = 1.0  # of a second loss: predicting the answer's outcome columns

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "outcome_weight", low=0)


@dataclass(frozen=True)
class FusedConfig:
    network: Network = field(default_factory=Network)
    pretrain: NoPretraining = field(default_factory=NoPretraining)
    train: Training = field(default_factory=Training)
