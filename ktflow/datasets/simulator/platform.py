"""The size of the simulated platform. Light to import, so that the command line can show its defaults."""

from dataclasses import dataclass

from ktflow.errors import UserError


@dataclass(frozen=True)
class Platform:
    questions: int = 1500
    concepts: int = 12
    mean_length: int = 100  # answers a student

    def __post_init__(self) -> None:
        limits = {"concepts": (1, 10_000), "questions": (self.concepts, 10_000_000), "mean_length": (3, 100_000)}
        for name, (low, high) in limits.items():
            if not low <= getattr(self, name) <= high:
                raise UserError(
                    f"Cannot simulate: {name} is {getattr(self, name)}, but must be between {low} and {high}."
                )
