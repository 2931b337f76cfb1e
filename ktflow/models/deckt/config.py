from dataclasses import dataclass, field
from typing import Literal

from ktflow.nn.config import Schedule
from ktflow.ranges import require_multiple, require_range


@dataclass(frozen=True)
class Network:
    width: int = 64
    heads: int = 2
    graph_layers: int = 2  # 0 leaves plain embeddings
    neighbours: int = 16  # questions that a concept attends to
    dropout: float = 0.2
    momentum: float = 0.8  # m
    temperature: float = 0.5  # tau
    contrast_weight: float = 0.01  # lambda_c; 0 switches the contrastive loss off
    structure_weight: float = 2.0  # lambda_s; 0 switches the structure loss off

    def __post_init__(self) -> None:
        require_range(self, "width", "heads", "neighbours", low=1)
        require_multiple(self, "width", of="heads")
        require_range(self, "graph_layers", "contrast_weight", "structure_weight", low=0)
        require_range(self, "dropout", low=0, high=0.9)
        require_range(self, "momentum", low=0, high=1)
        require_range(self, "temperature", low=0.01)


@dataclass(frozen=True)
class Pretraining(Schedule):
    epochs: int = 4
    optimizer: Literal["adamw", "muon"] = "muon"
    learning_rate: float = 8e-3
    weight_decay: float = 0.1
    averaging: float = 0.5
    hide_questions: float = 0.1


@dataclass(frozen=True)
class Training(Pretraining):
    epochs: int = 3
    patience: int = 2
    learning_rate: float = 5e-4
    epsilon: float = 0.05  # the largest push to each coordinate of an embedding
    adversarial_weight: float = 0.003  # lambda_a; 0 switches the adversarial loss off

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "epsilon", "adversarial_weight", low=0)


@dataclass(frozen=True)
class DECKTConfig:
    network: Network = field(default_factory=Network)
    pretrain: Pretraining = field(default_factory=Pretraining)
    train: Training = field(default_factory=Training)
