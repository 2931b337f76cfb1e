"""What training and evaluation wrote about each model."""

import json
from dataclasses import dataclass
from itertools import cycle

import polars as pl

from ktflow.tasks.report.drawing import PALETTE
from ktflow.tasks.report.inputs import ModelFiles

Metrics = dict[str, float | None]


@dataclass(frozen=True)
class Result:
    files: ModelFiles
    colour: str
    valid: Metrics
    test: Metrics

    @property
    def name(self) -> str:
        return self.files.name

    def plot(self, name: str) -> pl.DataFrame:
        return pl.read_csv(self.files.plots / f"{name}.csv", infer_schema_length=None)

    def curve(self) -> pl.DataFrame:
        numbers = dict.fromkeys(("train_loss", "valid_loss", "valid_auc"), pl.Float64)
        return pl.read_csv(self.files.model / "curve.csv", schema_overrides=numbers).fill_nan(None)


def read_results(models: list[ModelFiles]) -> list[Result]:
    """The best on validation students comes first. A model's colour does not depend on its rank."""
    results = []
    for files, colour in zip(models, cycle(PALETTE)):
        metrics = json.loads(files.metrics.read_bytes())
        results.append(Result(files, colour, metrics["valid"], metrics["test"]))
    return sorted(results, key=lambda result: -(result.valid.get("auc") or 0))
