"""The one evaluator: metrics of scored answers, with intervals from a bootstrap over students."""

import csv
import json
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.base.scores import auc, log_loss, logit

FEW_STUDENTS = 30  # below this, resampling students gives intervals that are too narrow

Series = dict[str, list[tuple[int, float]]]  # a metric's name -> (step, value)
RESAMPLES = 200
CALIBRATION_BINS = 10
# The bootstrap works on this many quantiles of `p`, and on students pooled into at most so many clusters.
SCORE_BINS, MAX_CLUSTERS = 1000, 4000
RARE_QUESTION_ANSWERS = 10  # fewer training answers than this, but some

SLICES = {
    "rare_questions": pl.col("question_answers").is_between(1, RARE_QUESTION_ANSWERS - 1),
    "unseen_questions": pl.col("question_answers") == 0,
    "rare_concepts": pl.col("rare_concept"),
    "first_ten": pl.col("position") < 10,
}

Metrics = dict[str, float | int | None]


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


def gather_scored(scored: pl.LazyFrame) -> pl.DataFrame:
    """All but each student's first answer, with numbers alone. An exact AUC needs them in memory together."""
    numbered = scored.filter(pl.col("position") > 0).with_columns(student=(pl.col("position") == 1).cum_sum())
    return numbered.select(~cs.string()).collect(engine="streaming")


def summarise(scored: pl.DataFrame) -> Metrics:
    """`measure`, and the AUC of each slice, for which `scored` needs the columns of `QuestionBank.exposure`."""
    metrics, scored = measure(scored), scored.filter(pl.col("position") > 0)
    for name, chosen in SLICES.items():
        rows = scored.lazy().filter(chosen).select("student", "correct", "p").collect()
        metrics |= _auc_with_interval(f"auc_{name}", rows)
    return metrics


def measure(scored: pl.DataFrame) -> Metrics:
    """Pools all but each student's first answer, from `student`, `position`, `correct` and `p`.

    A figure that the rows cannot give is None.
    """
    scored = scored.filter(pl.col("position") > 0)
    correct, p = scored["correct"].to_numpy(), scored["p"].to_numpy()
    metrics = _auc_with_interval("auc", scored)
    metrics |= dict.fromkeys(("accuracy", "rmse", "log_loss", "ece"))
    if len(scored):
        bins = calibration_bins(scored)
        metrics |= {
            "accuracy": float(((p >= 0.5) == correct).mean()),
            "rmse": float(np.sqrt(((p - correct) ** 2).mean())),
            "log_loss": log_loss(correct, logit(p)),
            "ece": float(np.average((bins["predicted"] - bins["observed"]).abs(), weights=bins["n"])),
        }
    return metrics | {"n": len(scored), "students": scored["student"].n_unique()}


def calibration_bins(scored: pl.DataFrame) -> pl.DataFrame:
    """Mean `predicted` and `observed` success, and `n`, in each occupied tenth of the range of `p`."""
    p = scored["p"].to_numpy()
    bins = np.minimum((p * CALIBRATION_BINS).astype(np.int64), CALIBRATION_BINS - 1)
    n = np.bincount(bins)
    predicted, observed = (np.bincount(bins, values)[n > 0] / n[n > 0] for values in (p, scored["correct"].to_numpy()))
    return pl.DataFrame({"predicted": predicted, "observed": observed, "n": n[n > 0]})


def paired_auc_difference(one: pl.DataFrame, other: pl.DataFrame) -> tuple[float, float, float]:
    """The AUC of `one` less that of `other` on the same answers, and its 95% interval. NaN without both classes."""
    difference = _auc(one) - _auc(other)
    if np.isnan(difference):
        return difference, difference, difference
    return difference, *interval(resampled_auc(one) - resampled_auc(other))


def resampled_students(scored: pl.DataFrame, resamples: int = RESAMPLES) -> tuple[Array, Array]:
    """Each row's cluster, and [1 + resamples, clusters] how often each is drawn. The sample itself comes first."""
    cluster = ((scored["student"].rank("dense") - 1) % MAX_CLUSTERS).cast(pl.Int32).to_numpy()
    clusters = int(cluster.max()) + 1
    draws = np.random.default_rng(0).multinomial(clusters, np.full(clusters, 1 / clusters), resamples)
    return cluster, np.vstack([np.ones(clusters), draws]).astype(np.float32)


def resampled_auc(scored: pl.DataFrame, resamples: int = RESAMPLES) -> Array:
    """AUC in each resample of the students. The resamples follow from the students alone, so two results pair up."""
    correct, p = scored["correct"].to_numpy(), scored["p"].to_numpy()
    cluster, weights = resampled_students(scored, resamples)
    clusters = weights.shape[1]
    cell = np.searchsorted(np.sort(p)[np.arange(1, SCORE_BINS) * len(p) // SCORE_BINS], p)
    cell += (cluster * 2 + correct.astype(np.int8)) * SCORE_BINS
    counts = np.bincount(cell, minlength=clusters * 2 * SCORE_BINS).reshape(clusters, -1).astype(np.float32)
    wrong, right = np.hsplit((weights @ counts).astype(np.float64), 2)
    pairs = right.sum(axis=1) * wrong.sum(axis=1)
    areas = (right * (wrong.cumsum(axis=1) - wrong / 2)).sum(axis=1) / np.where(pairs > 0, pairs, np.nan)
    return _auc(scored) + (areas[1:] - areas[0])


def interval(resampled: Array) -> tuple[float, float]:
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return float(low), float(high)


def _auc(scored: pl.DataFrame) -> float:
    return auc(scored["correct"].to_numpy(), scored["p"].to_numpy())


def _auc_with_interval(name: str, scored: pl.DataFrame) -> Metrics:
    area = _auc(scored)
    values = (None, None, None) if np.isnan(area) else (area, *interval(np.clip(resampled_auc(scored), 0, 1)))
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
