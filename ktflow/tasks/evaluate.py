"""The `evaluate` stage: scores validation and test students with the predictor that serves the model."""

import json
import logging
import shutil
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from ktflow.interactions.table import look_up_students, read_parts
from ktflow.kt_models.base.scores import auc
from ktflow.kt_models.evaluation import calibration_bins, gather_scored, summarise
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.kt_models.training.checkpoint import CURVE
from ktflow.system.frames import ROW_GROUP_ROWS, read_parquet, spool

PREDICTION_COLUMNS = ("student", "position", "question", "correct", "p", "split")
EXPOSURE_COLUMNS = ("question_answers", "rare_concept")
FREQUENCY_EDGES = (0, 1, 5, 10, 30, 100, 1000, np.inf)  # training answers to the question
ROC_POINTS = 200

log = logging.getLogger(__name__)


def evaluate(folder: Path, table: Path, split: Path, predictions: Path, metrics: Path, plots: Path) -> None:
    tracer = Tracer.load(folder)
    students = read_parquet(split).filter(pl.col("split") != "train").select("student", "split")
    side_of, measured = dict(students.iter_rows()), {}
    parts = (
        tracer.score_table(part).with_columns(*tracer.bank.exposure(part), split=look_up_students(part, side_of))
        for part in read_parts(table, students["student"])
    )
    with TemporaryDirectory(dir=predictions.parent) as scratch:
        scored = pl.concat(spool(parts, Path(scratch)))
        scored.select(PREDICTION_COLUMNS).sink_parquet(predictions, row_group_size=ROW_GROUP_ROWS)
        answers = scored.select(pl.len()).collect().item()
        readings = [name for name in scored.collect_schema() if name not in (*PREDICTION_COLUMNS, *EXPOSURE_COLUMNS)]
        for side in ("valid", "test"):
            rows = gather_scored(scored.filter(split=side))
            own = {name: rows[name].to_numpy().mean(dtype=np.float64) if len(rows) else None for name in readings}
            measured[side] = summarise(rows) | own

    metrics.write_text(json.dumps(measured, indent=2) + "\n")
    plots.mkdir(parents=True)
    _roc(rows).write_csv(plots / "roc.csv", float_precision=5)
    calibration_bins(rows).write_csv(plots / "calibration.csv", float_precision=5)
    _auc_by_frequency(rows).write_csv(plots / "frequency.csv", float_precision=5)
    shutil.copyfile(folder / CURVE, plots / CURVE)
    log.info("Scored %s answers of %s students with %s", f"{answers:,}", f"{len(students):,}", tracer.name)


def _roc(scored: pl.DataFrame) -> pl.DataFrame:
    p, correct = scored["p"].to_numpy(), scored["correct"].to_numpy()
    thresholds = np.append(np.inf, np.quantile(p, np.linspace(1, 0, ROC_POINTS)) if len(p) else [])
    rates = {}
    for name, outcome in (("false_positive_rate", 0), ("true_positive_rate", 1)):
        ranked = np.sort(p[correct == outcome])
        rates[name] = (len(ranked) - np.searchsorted(ranked, thresholds)) / max(len(ranked), 1)
    return pl.DataFrame(rates).unique(maintain_order=True)


def _auc_by_frequency(scored: pl.DataFrame) -> pl.DataFrame:
    bands = []
    for low, high in pairwise(FREQUENCY_EDGES):
        rows = scored.filter(pl.col("question_answers").is_between(low, high, closed="left"))
        label = "unseen" if not low else f"{low}+" if high == np.inf else f"{low} to {high - 1}"
        if len(rows):
            bands.append((label, auc(rows["correct"].to_numpy(), rows["p"].to_numpy()), len(rows)))
    return pl.DataFrame(bands, {"answers": pl.String, "auc": pl.Float64, "n": pl.Int64}, orient="row").fill_nan(None)
