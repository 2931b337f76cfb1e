"""What training and evaluation wrote about a model."""

import csv
import json
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

FEW_STUDENTS = 30  # below this, resampling students gives intervals that are too narrow

Series = dict[str, list[tuple[int, float]]]  # a metric's name -> (step, value)


@dataclass(frozen=True)
class TrainedModel:
    name: str
    folder: Path  # the saved model, with curve.csv
    metrics: Path  # the JSON file that `evaluate` wrote
    plots: Path  # the folder that `evaluate` wrote

    @cached_property
    def measured(self) -> dict[str, dict[str, Any]]:
        """`valid` or `test` -> a metric's name -> its value."""
        return json.loads(self.metrics.read_bytes())

    def series(self) -> Series:
        """The metrics and the learning curves."""
        points = [
            (f"{side}_{key}", 0, value) for side, values in self.measured.items() for key, value in values.items()
        ]
        for epoch in csv.DictReader((self.folder / "curve.csv").read_text().splitlines()):
            phase, step = epoch.pop("phase"), int(epoch.pop("epoch"))
            points += [(f"{phase}/{key}", step, float(value)) for key, value in epoch.items() if value]
        series = defaultdict(list)
        for name, step, value in points:
            if value is not None and math.isfinite(value):
                series[name].append((step, float(value)))
        return series


def trained_models(folders: dict[str, Path], metrics: dict[str, Path], plots: dict[str, Path]) -> list[TrainedModel]:
    return [TrainedModel(name, folder, metrics[name], plots[name]) for name, folder in folders.items()]


def best_first(models: Iterable[TrainedModel]) -> list[TrainedModel]:
    """By their AUC on validation students."""
    return sorted(models, key=lambda model: (-(model.measured["valid"]["auc"] or 0), model.name))


def caution(students: int) -> str:
    """Empty if they are enough."""
    if students >= FEW_STUDENTS:
        return ""
    return (
        f"Caution: these figures rest on {students} student{'s' * (students != 1)}. With fewer than {FEW_STUDENTS},"
        " they are rough, and a 95% interval is likely too narrow."
    )
