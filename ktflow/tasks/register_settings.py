"""The `registry` section of params.yaml. Light to import, so that checking it is quick."""

import re
from dataclasses import dataclass

from ktflow.registry.store import DEFAULT_NAME


@dataclass(frozen=True)
class RegistryParams:
    name: str = DEFAULT_NAME  # of the registered model, and of the MLflow experiment that holds its runs
    auto_promote: bool = False  # promote each new challenger that passes review

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w .-]{0,199}", self.name):
            raise ValueError(f"name must be made of letters, digits, spaces and . _ -, got {self.name!r}")
