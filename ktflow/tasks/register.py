"""The `register` stage: a finished run becomes MLflow runs and model versions.

It runs on every `dvc repro` (`always_changed`, no outputs), so this module is light to import.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ktflow.tasks.register_settings import RegistryParams


@dataclass(frozen=True)
class TrainedModel:
    folder: Path  # work/models/<m>
    metrics: Path  # reports/metrics/<m>.json
    plots: Path  # reports/plots/<m>
    code_hash: str


@dataclass(frozen=True)
class FinishedRun:
    root: Path  # holds mlflow.db and mlruns/; under `dvc exp run --temp`, the real workspace and not the copy
    models: dict[str, TrainedModel]
    table: Path
    split: Path
    account: Path
    params_file: Path
    lock_file: Path
    data_hash: str  # of the table, as dvc.lock has it
    log_options: dict[str, Any]  # the `data` section of params.yaml less `path`: the fields of LogOptions
    simulated: bool
    experiment: bool  # an experiment's versions are registered, but it moves no alias


@dataclass(frozen=True)
class Registration:
    versions: dict[str, int]  # model name -> version
    created: list[int]  # the versions that this call added
    challenger: int | None
    champion: int | None

    def describe(self) -> str:
        """A few lines for the end of a run, the last of which names the champion."""
        raise NotImplementedError


def register(run: FinishedRun, params: RegistryParams) -> Registration:
    raise NotImplementedError
