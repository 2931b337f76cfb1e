"""The `evaluate` stage: scores validation and test students with the predictor that serves the model."""

import json
import logging
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from ktflow.nn.scores import auc
from ktflow.table import look_up_students, read_parts
from ktflow.tasks.metrics import calibration_bins, gather_scored, summarise
from ktflow.tasks.output import ROW_GROUP_ROWS, spooled
from ktflow.tracer.tracer import Tracer

PREDICTION_COLUMNS = ("student", "position", "question", "correct", "p", "split")
EXPOSURE_COLUMNS = ("question_answers", "rare_concept")
RARE_CONCEPT_SHARE = 0.25  # of the concepts, those with the fewest training answers
FREQUENCY_EDGES = (0, 1, 5, 10, 30, 100, 1000, np.inf)  # training answers to the question
ROC_POINTS = 200

log = logging.getLogger(__name__)


def evaluate(model: Path, table: Path, split: Path, predictions_out: Path, metrics_out: Path, plots_out: Path) -> None:
    tracer = Tracer.load(model)
    students = pl.read_parquet(split).filter(pl.col("split") != "train").select("student", "split")
    metrics = {}
    with spooled(_scored_parts(tracer, table, students), predictions_out.parent) as scored:
        scored.select(PREDICTION_COLUMNS).sink_parquet(predictions_out, row_group_size=ROW_GROUP_ROWS)
        answers = scored.select(pl.len()).collect().item()
        readings = [name for name in scored.collect_schema() if name not in (*PREDICTION_COLUMNS, *EXPOSURE_COLUMNS)]
        for side in ("valid", "test"):
            rows = gather_scored(scored.filter(split=side))
            own = {name: rows[name].to_numpy().mean(dtype=np.float64) if len(rows) else None for name in readings}
            metrics[side] = summarise(rows) | own

    metrics_out.write_text(json.dumps(metrics, indent=2) + "\n")
    plots_out.mkdir(parents=True)
    _roc(rows).write_csv(plots_out / "roc.csv", float_precision=5)
    calibration_bins(rows).write_csv(plots_out / "calibration.csv", float_precision=5)
    _auc_by_frequency(rows).write_csv(plots_out / "frequency.csv", float_precision=5)
    log.info("Scored %s answers of %s students with %s", f"{answers:,}", f"{len(students):,}", tracer.name)


def _scored_parts(tracer: Tracer, table: Path, students: pl.DataFrame) -> Iterator[pl.DataFrame]:
    side_of = dict(students.iter_rows())
    for part in read_parts(table, students["student"]):
        scored = tracer.score(part, readings=True).with_columns(part["concepts"], split=look_up_students(part, side_of))
        yield with_exposure(scored, tracer).drop("concepts")


def with_exposure(frame: pl.DataFrame, tracer: Tracer) -> pl.DataFrame:
    """Adds how much of each row the model met in training: `question_answers`, and whether it has a `rare_concept`.

    `frame` has `question` and, optionally, `concepts`.
    """
    answers = tracer.saved.corpus.concept_answers[-len(tracer.concepts) :] if tracer.concepts else np.zeros(0)
    rarest_first = np.argsort(answers, kind="stable")
    common = tracer.catalogue.concepts["concept"].gather(rarest_first[round(len(answers) * RARE_CONCEPT_SHARE) :])
    given = frame["concepts"] if "concepts" in frame else pl.lit(None, pl.List(pl.String))
    rows = tracer.catalogue.with_concepts(frame.select("question", concepts=given))
    questions = tracer.catalogue.questions
    return frame.with_columns(
        question_answers=frame["question"].replace_strict(
            questions["question"], questions["answers"], default=0, return_dtype=pl.UInt32
        ),
        rare_concept=rows["concepts"].list.eval(~pl.element().is_in(common.implode())).list.any().fill_null(False),
    )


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
