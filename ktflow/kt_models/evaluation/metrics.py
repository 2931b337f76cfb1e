"""Metrics of scored answers, with intervals from a bootstrap over students."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import polars.selectors as cs

from ktflow.kt_models.base.scores import auc, log_loss, logit
from ktflow.kt_models.base.sequences import Array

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


def gather_scored(scored: pl.LazyFrame) -> pl.DataFrame:
    """All but each student's first answer, with numbers alone. An exact AUC needs them in memory together."""
    numbered = scored.filter(pl.col("position") > 0).with_columns(student=(pl.col("position") == 1).cum_sum())
    return numbered.select(~cs.string()).collect(engine="streaming")


def summarise(scored: pl.DataFrame) -> Metrics:
    """Pools all but each student's first answer. `scored` has `student`, `position`, `correct`, `p` and the columns
    of `QuestionBank.exposure`. A figure that the rows cannot give is None."""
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
    metrics["n"], metrics["students"] = len(scored), scored["student"].n_unique()
    for name, chosen in SLICES.items():
        rows = scored.lazy().filter(chosen).select("student", "correct", "p").collect()
        metrics |= _auc_with_interval(f"auc_{name}", rows)
    return metrics


def calibration_bins(scored: pl.DataFrame) -> pl.DataFrame:
    """Mean `predicted` and `observed` success, and `n`, in each occupied tenth of the range of `p`."""
    p = scored["p"].to_numpy()
    bins = np.minimum((p * CALIBRATION_BINS).astype(np.int64), CALIBRATION_BINS - 1)
    n = np.bincount(bins)
    predicted, observed = (np.bincount(bins, values)[n > 0] / n[n > 0] for values in (p, scored["correct"].to_numpy()))
    return pl.DataFrame({"predicted": predicted, "observed": observed, "n": n[n > 0]})


def paired_auc_difference(
    students: pl.Series | Array, correct: pl.Series | Array, p_a: pl.Series | Array, p_b: pl.Series | Array
) -> tuple[float, float, float]:
    """AUC of `p_a` less that of `p_b` on the same answers, and its 95% interval. NaN unless both classes occur."""
    correct, p_a, p_b = np.asarray(correct), np.asarray(p_a), np.asarray(p_b)
    difference = auc(correct, p_a) - auc(correct, p_b)
    if np.isnan(difference):
        return difference, difference, difference
    shifts_a, shifts_b = _bootstrap_shifts(pl.Series(students), correct, p_a, p_b)
    return difference, *_interval(difference + shifts_a - shifts_b)


def resampled_auc(scored: pl.DataFrame, resamples: int) -> Array:
    """AUC in each resample of the students. The resamples follow from the students alone, so two results pair up."""
    correct, p = scored["correct"].to_numpy(), scored["p"].to_numpy()
    (shifts,) = _bootstrap_shifts(scored["student"], correct, p, resamples=resamples)
    return auc(correct, p) + shifts


def _auc_with_interval(name: str, scored: pl.DataFrame) -> Metrics:
    correct, p = scored["correct"].to_numpy(), scored["p"].to_numpy()
    area = auc(correct, p)
    if np.isnan(area):
        return {name: None, f"{name}_low": None, f"{name}_high": None}
    (shifts,) = _bootstrap_shifts(scored["student"], correct, p)
    low, high = _interval(np.clip(area + shifts, 0, 1))
    return {name: area, f"{name}_low": low, f"{name}_high": high}


def _bootstrap_shifts(
    students: pl.Series, correct: Array, *scores: Array, resamples: int = RESAMPLES
) -> Iterator[Array]:
    """For each score, how far AUC moves in each resample of the students. Every score gets the same resamples."""
    cluster = ((students.rank("dense") - 1) % MAX_CLUSTERS).cast(pl.Int32).to_numpy()
    clusters = int(cluster.max()) + 1
    draws = np.random.default_rng(0).multinomial(clusters, np.full(clusters, 1 / clusters), resamples)
    weights = np.vstack([np.ones(clusters), draws]).astype(np.float32)
    for score in scores:
        edges = np.sort(score)[np.arange(1, SCORE_BINS) * len(score) // SCORE_BINS]
        cell = np.searchsorted(edges, score)
        cell += (cluster * 2 + correct.astype(np.int8)) * SCORE_BINS
        counts = np.bincount(cell, minlength=clusters * 2 * SCORE_BINS).reshape(clusters, -1).astype(np.float32)
        wrong, right = np.hsplit((weights @ counts).astype(np.float64), 2)
        pairs = right.sum(axis=1) * wrong.sum(axis=1)
        areas = (right * (wrong.cumsum(axis=1) - wrong / 2)).sum(axis=1) / np.where(pairs > 0, pairs, np.nan)
        yield areas[1:] - areas[0]


def _interval(resampled: Array) -> tuple[float, float]:
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return float(low), float(high)
