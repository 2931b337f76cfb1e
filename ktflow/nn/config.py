"""The parts of a model's configuration that all models share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_type_hints

from ktflow.ranges import require_range

ConfigT = TypeVar("ConfigT")
STEPS = 100  # an epoch, on a large log


@dataclass(frozen=True)
class Schedule:
    """How one phase is trained. A model subclasses it to change defaults or to add its losses' parameters."""

    epochs: int = 10
    patience: int = 3  # epochs without a better validation score before stopping
    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: float = 3e-3  # the peak: it warms up, then falls along a cosine
    weight_decay: float = 0.01
    batch_size: int = 16384  # interactions, at most: see `batch_rows`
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

    def batch_rows(self, interactions: int) -> int:
        """Follows the size of the log, so that one schedule suits all: 32 steps an epoch on a small one, then 100."""
        return min(self.batch_size, max(256, min(interactions // 32, 2048), interactions // STEPS))

    def decay_a_step(self, interactions: int) -> float:
        """An epoch of more than STEPS steps shares out the same decay, which would else wipe out what it learns."""
        return self.weight_decay * min(1, STEPS * self.batch_rows(interactions) / max(interactions, 1))


@dataclass(frozen=True)
class NoPretraining:
    """The `pretrain` section of a model that has no such phase."""


def build_config(config_class: type[ConfigT], values: Mapping[str, Mapping[str, Any]]) -> ConfigT:
    """Builds a model's Config from its sections, as `dataclasses.asdict` gives them. Missing keys take defaults."""
    section_classes = get_type_hints(config_class)
    return config_class(**{name: section_classes[name](**section) for name, section in values.items()})
