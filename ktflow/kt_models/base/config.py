"""The parts of a model's configuration that all models share."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, make_dataclass, replace
from typing import Annotated, Any, Generic, Literal, Self, TypeVar, get_type_hints

NetworkT = TypeVar("NetworkT")


@dataclass(frozen=True)
class Range:
    """In a parameter's annotation, the values that params.yaml may give it. It also holds in subclasses."""

    low: float
    high: float = math.inf


Count = Annotated[int, Range(1)]
Whole = Annotated[int, Range(0)]
Weight = Annotated[float, Range(0)]
Share = Annotated[float, Range(0, 1)]
Dropout = Annotated[float, Range(0, 0.9)]


@dataclass(frozen=True)
class TrainingConfig:
    """How one phase is trained. A model subclasses it to change defaults or to add its losses' parameters."""

    epochs: Whole = 10
    patience: Count = 3  # epochs without a better validation score before stopping
    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: Annotated[float, Range(1e-8)] = 3e-3  # the peak: it warms up, then falls along a cosine
    weight_decay: Weight = 0.01
    batch_size: Count = 16384  # interactions, at most: see `suited_to`
    window: Annotated[int, Range(2)] = 200  # longer histories are cut for training, never for prediction
    averaging: Weight = 0.0  # epochs over which the weights are averaged; 0 for none
    hide_questions: Share = 0.05  # of question ids, shown as unknown
    monotony: Weight = 0.0  # of the monotonicity penalty

    def suited_to(self, interactions: int) -> Self:
        """Lets one set of defaults serve logs of every size, by the steps that an epoch takes.

        Past 100 steps, they get smaller, so that an epoch as a whole decays the weights no more than before.
        """
        rows = min(self.batch_size, max(256, min(interactions // 32, 2048), interactions // 200))
        scale = min(1, 100 * rows / max(interactions, 1)) ** 0.5
        return replace(
            self, batch_size=rows, learning_rate=scale * self.learning_rate, weight_decay=scale * self.weight_decay
        )


@dataclass(frozen=True)
class MuonTraining(TrainingConfig):
    """The defaults that the networks trained with Muon start from."""

    optimizer: Literal["adamw", "muon"] = "muon"
    learning_rate: float = 8e-3
    weight_decay: float = 0.1


@dataclass(frozen=True)
class NoPretraining:
    """The `pretrain` section of a model that has no such phase."""


@dataclass(frozen=True)
class ModelConfig(Generic[NetworkT]):
    """A model's section of params.yaml."""

    network: NetworkT
    pretrain: Any
    train: Any


def config_class(network: type, train: type = TrainingConfig, pretrain: type = NoPretraining) -> type[Any]:
    """A ModelConfig whose sections have these classes, and their defaults."""
    sections = {"network": network, "pretrain": pretrain, "train": train}
    fields = [(name, section, field(default_factory=section)) for name, section in sections.items()]
    return make_dataclass("Config", fields, bases=(ModelConfig,), frozen=True)


def build_config(config: type[Any], values: Mapping[str, Mapping[str, Any]]) -> Any:
    """Builds a model's Config from its sections, as `dataclasses.asdict` gives them. Missing keys take defaults."""
    section_classes = get_type_hints(config)
    return config(**{name: section_classes[name](**section) for name, section in values.items()})
