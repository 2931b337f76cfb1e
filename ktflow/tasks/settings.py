"""Parameters of the stages between ingestion and evaluation. Light to import, so that checking them is quick."""

from dataclasses import dataclass
from typing import Literal

from ktflow.ranges import require_range

FOLDS = 5


@dataclass(frozen=True)
class SplitParams:
    fold: int = 0  # the fold of students that serves for validation

    def __post_init__(self) -> None:
        require_range(self, "fold", low=0, high=FOLDS - 1)


@dataclass(frozen=True)
class FeatureParams:
    prior_answers: float = 5.0  # how many answers a question needs to outweigh its concepts' difficulty
    max_columns: int = 32  # context and outcome columns turned into features
    sample_rows: int = 4_000_000  # training interactions that the statistics rest on, at most

    def __post_init__(self) -> None:
        require_range(self, "prior_answers", low=0.1)
        require_range(self, "max_columns", low=0)
        require_range(self, "sample_rows", low=100)


@dataclass(frozen=True)
class ScreenParams:
    top_k: int = 10
    trees: int = 40
    sample_rows: int = 40_000

    def __post_init__(self) -> None:
        require_range(self, "top_k", "trees", low=1)
        require_range(self, "sample_rows", low=100)


@dataclass(frozen=True)
class GraphParams:
    min_share: float = 0.0  # the least share of a question's answers that a tag must be on to become an edge

    def __post_init__(self) -> None:
        require_range(self, "min_share", low=0, high=1)


@dataclass(frozen=True)
class Runtime:
    seed: int = 42
    device: Literal["auto", "cpu", "cuda"] = "auto"
    mixed_precision: bool = True  # on a GPU that has bfloat16
    processes: int = 1  # that train together on each host
    hosts: int = 1

    def __post_init__(self) -> None:
        require_range(self, "processes", low=1, high=64)
        require_range(self, "hosts", low=1, high=1024)
        require_range(self, "seed", low=0, high=2**32 - 1)
