"""Paired tests of AUC: a bootstrap over the test students, whom all folds and seeds share, with Holm's correction."""

import numpy as np
import polars as pl

from ktflow.experiments.file import DEFAULT
from ktflow.experiments.grid import NAMES, Row
from ktflow.experiments.trial import Trial
from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.evaluation import interval, resampled_auc
from ktflow.system.frames import read_parquet
from ktflow.workspace.paths import PREDICTIONS

MIN_STUDENTS = 20  # with fewer, resampling them understates the spread
# Enough that Holm's product can still fall to 0.01, for up to 100 comparisons.
RESAMPLES_EACH, MIN_RESAMPLES, MAX_RESAMPLES = 100, 2000, 10_000

SCHEMA = (
    dict.fromkeys((*NAMES, "against_model", "against_variant"), pl.String)
    | dict.fromkeys(("pairs", "students", "resamples"), pl.Int64)
    | dict.fromkeys(("difference", "sd", "low", "high", "p"), pl.Float64)
)


def paired_frame(rows: list[Row], against: str) -> pl.DataFrame:
    """Each row less its reference, averaged over the folds and seeds that both have finished."""
    couples = _couples(rows, against)
    resamples, areas = min(max(RESAMPLES_EACH * len(couples), MIN_RESAMPLES), MAX_RESAMPLES), dict[str, Array]()
    records = [record for row, reference in couples if (record := _compare(row, reference, resamples, areas))]
    frame = pl.DataFrame(records, SCHEMA)
    # An untested comparison counts too, so that a partial run is corrected as the whole one will be.
    p = np.append(frame["p"].fill_null(1).to_numpy(), np.ones(len(couples) - len(frame)))
    return frame.with_columns(p_holm=pl.when(pl.col("p").is_not_null()).then(pl.Series(holm(p)[: len(frame)])))


def holm(p: Array) -> Array:
    """Adjusted p-values (Holm, 1979), in the order given."""
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]


def bootstrap_test(difference: float, resampled: Array) -> dict[str, float]:
    """The 95% interval, and the two-sided p-value: how often resampling moves the difference by its own size."""
    resampled = resampled[~np.isnan(resampled)]
    low, high = interval(resampled)
    as_far = int((np.abs(resampled - difference) >= abs(difference)).sum())
    return {"low": low, "high": high, "p": (as_far + 1) / (len(resampled) + 1)}


def _couples(rows: list[Row], against: str) -> list[tuple[Row, Row]]:
    """`against` is a model, whose default meets every row, or a variant, which meets its own model's rows."""
    by_name = {(row.data, row.model, row.variant): row for row in rows}
    references = (
        by_name.get((row.data, against, DEFAULT)) or by_name.get((row.data, row.model, against)) for row in rows
    )
    return [(row, other) for row, other in zip(rows, references, strict=True) if other and other != row]


def _compare(row: Row, reference: Row, resamples: int, areas: dict[str, Array]) -> dict[str, object] | None:
    """`areas` keeps each trial's AUC in each resample, for the next comparison."""
    shared = ((trial, reference.trials[repeat]) for repeat, trial in row.trials.items() if repeat in reference.trials)
    pairs = [pair for pair in shared if all(trial.finished and _auc(trial) is not None for trial in pair)]
    if not pairs:
        return None
    differences = np.array([_auc(one) - _auc(other) for one, other in pairs])
    students = min(one.result.measured["test"]["students"] for one, _ in pairs)
    record = {name: getattr(row, name) for name in NAMES} | {
        "against_model": reference.model,
        "against_variant": reference.variant,
        "pairs": len(pairs),
        "students": students,
        "difference": differences.mean(),
        "sd": differences.std(ddof=1) if len(pairs) > 1 else None,
    }
    if students < MIN_STUDENTS:
        return record
    for trial in (trial for pair in pairs for trial in pair if trial.key not in areas):
        scored = read_parquet(trial.path(PREDICTIONS)).filter(pl.col("position") > 0, split="test")
        areas[trial.key] = resampled_auc(scored, resamples)
    resampled = np.mean([areas[one.key] - areas[other.key] for one, other in pairs], axis=0)
    return record | {"resamples": resamples} | bootstrap_test(differences.mean(), resampled)


def _auc(trial: Trial) -> float:
    return trial.result.measured["test"]["auc"]
