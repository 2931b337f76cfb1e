"""The files that a report is made from."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ModelFiles:
    name: str
    model: Path  # the saved model's folder, with curve.csv
    metrics: Path  # the JSON file that `evaluate` wrote
    plots: Path  # the folder that `evaluate` wrote


@dataclass(frozen=True)
class ReportInputs:
    table: Path
    account: Path
    split: Path
    screen: Path  # the folder that `screen` wrote
    models: list[ModelFiles]
