"""The size of the simulated platform. Light to import, so that the command line can show its defaults."""

from dataclasses import dataclass

from ktflow.ranges import require_range


@dataclass(frozen=True)
class Platform:
    questions: int = 1500
    concepts: int = 12
    mean_length: int = 100  # answers a student

    def __post_init__(self) -> None:
        require_range(self, "concepts", low=1, high=10_000)
        require_range(self, "questions", low=self.concepts, high=10_000_000)
        require_range(self, "mean_length", low=3, high=100_000)
