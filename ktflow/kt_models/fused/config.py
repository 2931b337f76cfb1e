from dataclasses import dataclass
from typing import Literal

from ktflow.kt_models.base.config import Count, Dropout, TrainingConfig, Weight


@dataclass(frozen=True)
class Network:
    width: Count = 64
    members: Count = 2  # networks whose logits are averaged
    dropout: Dropout = 0.15
    recurrent: bool = True
    question_embeddings: bool = True
    screening: bool = True  # leave out the log's extra columns that the forest dropped
    without: tuple[str, ...] = ()  # feature groups to leave out


@dataclass(frozen=True)
class Training(TrainingConfig):
    epochs: int = 12
    patience: int = 6
    optimizer: Literal["adamw", "muon"] = "muon"
    learning_rate: float = 0.016
    weight_decay: float = 0.3
    averaging: float = 0.5
    monotony: float = 2.0
    outcome_weight: Weight = 1.0  # of a second loss: predicting the answer's outcome columns
