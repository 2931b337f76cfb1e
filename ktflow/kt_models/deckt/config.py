from dataclasses import dataclass
from typing import Annotated, Literal

from ktflow.kt_models.base.config import Count, Dropout, Range, Share, TrainingConfig, Weight, Whole
from ktflow.kt_models.layers.attention_sizes import HeadSizes


@dataclass(frozen=True)
class Network(HeadSizes):
    heads: int = 2
    graph_layers: Whole = 2  # 0 leaves plain embeddings
    neighbours: Count = 16  # questions that a concept attends to
    dropout: Dropout = 0.2
    momentum: Share = 0.8  # m
    temperature: Annotated[float, Range(0.01)] = 0.5  # tau
    contrast_weight: Weight = 0.01  # lambda_c; 0 switches the contrastive loss off
    structure_weight: Weight = 2.0  # lambda_s; 0 switches the structure loss off


@dataclass(frozen=True)
class Pretraining(TrainingConfig):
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
    epsilon: Weight = 0.05  # the largest push to each coordinate of an embedding
    adversarial_weight: Weight = 0.003  # lambda_a; 0 switches the adversarial loss off
