"""The parts of a model's configuration that all models share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeVar, get_type_hints

from ktflow.ranges import require_range

ConfigT = TypeVar("ConfigT")


@dataclass(frozen=True)
class Schedule:
    """How one phase is trained. A model subclasses it to change defaults or to add its losses' parameters."""

    epochs: int = 10
    patience: int = 3  # epochs without a better validation score before stopping
    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: float = 3e-3  # the peak: it warms up, then falls along a cosine
    weight_decay: float = 0.01
    batch_size: int = 16384  # interactions, at most: see `suited_to`
    window: int = 200  # longer histories are cut for training, never for prediction
    averaging: float = 0.0  # epochs over which the weights are averaged; 0 for none
    hide_questions: float = 0.05  # share of question ids shown as unknown
    monotony: float = 0.0  # weight of the penalty for a lower chance after a right answer than after a wrong one

    def __post_init__(self) -> None:
        require_range(self, "epochs", "weight_decay", "averaging", "monotony", low=0)
        require_range(self, "patience", "batch_size", low=1)
        require_range(self, "window", low=2)
        require_range(self, "learning_rate", low=1e-8)
        require_range(self, "hide_questions", low=0, high=1)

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
class NoPretraining:
    """The `pretrain` section of a model that has no such phase."""


def build_config(config_class: type[ConfigT], values: Mapping[str, Mapping[str, Any]]) -> ConfigT:
    """Builds a model's Config from its sections, as `dataclasses.asdict` gives them. Missing keys take defaults."""
    section_classes = get_type_hints(config_class)
    return config_class(**{name: section_classes[name](**section) for name, section in values.items()})
