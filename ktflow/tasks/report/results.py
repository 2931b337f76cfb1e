"""Each model's results, as the charts and the page read them."""

from dataclasses import dataclass
from itertools import cycle

import polars as pl

from ktflow.kt_models.evaluation.results import TrainedModel, best_first
from ktflow.system.frames import read_csv
from ktflow.tasks.report.drawing import PALETTE


@dataclass(frozen=True)
class Result:
    name: str
    files: TrainedModel
    colour: str
    valid: dict[str, float | None]
    test: dict[str, float | None]

    def plot(self, name: str) -> pl.DataFrame:
        return read_csv(self.files.plots / f"{name}.csv", infer_schema_length=None)

    def curve(self) -> pl.DataFrame:
        numbers = dict.fromkeys(("train_loss", "valid_loss", "valid_auc"), pl.Float64)
        return read_csv(self.files.folder / "curve.csv", schema_overrides=numbers).fill_nan(None)


def read_results(models: list[TrainedModel]) -> list[Result]:
    """The best on validation students comes first. A model's colour does not depend on its rank."""
    colours = dict(zip(models, cycle(PALETTE)))
    return [Result(model.name, model, colours[model], **model.measured) for model in best_first(models)]
