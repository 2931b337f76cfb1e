"""What the `register` stage is given."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class TrainedModel:
    folder: Path  # work/models/<m>
    metrics: Path  # reports/metrics/<m>.json
    plots: Path  # reports/plots/<m>
    code_hash: str

    def read_metrics(self) -> dict[str, dict[str, Any]]:
        return json.loads(self.metrics.read_bytes())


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

    def fingerprint(self, name: str) -> str:
        """A version's identity: the same model from the same table is one version, however often it is trained."""
        folder = self.models[name].folder
        files = {path.relative_to(folder).as_posix(): file_digest(path) for path in folder.rglob("*") if path.is_file()}
        return digest([name, files, self.data_hash, self.log_options])

    def best_model(self) -> str:
        """On validation students."""
        return max(sorted(self.models), key=lambda name: self.models[name].read_metrics()["valid"]["auc"] or 0)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
