"""The finished trials as frames: one row a trial, and their mean and deviation."""

import math

import polars as pl

from ktflow.experiments.grid import Row
from ktflow.experiments.trial import SECONDS, Trial
from ktflow.system.files import replace_bytes

SIDES = ("valid", "test")
NAMES = ("data", "model", "variant")
FINISHED, FAILED, NOT_RUN = "finished", "failed", "not run"


def note_failure(trial: Trial, failure: str) -> None:
    """For the tables only: the next run tries again."""
    replace_bytes(trial.root / "failures" / trial.key, failure.encode())


def trials_frame(rows: list[Row], metrics: tuple[str, ...]) -> pl.DataFrame:
    """Has a column such as `test_auc` for each side and metric."""
    schema = (
        dict.fromkeys(NAMES, pl.String)
        | {"fold": pl.Int64, "seed": pl.Int64, "status": pl.String}
        | {f"{side}_{metric}": pl.Float64 for side in SIDES for metric in metrics}
        | dict.fromkeys(SECONDS, pl.Float64)
        | {"trial": pl.String, "failure": pl.String}
    )
    records = [
        {name: getattr(row, name) for name in NAMES}
        | {"fold": fold, "seed": seed, "trial": trial.key}
        | _outcome(trial, metrics)
        for row in rows
        for (fold, seed), trial in row.trials.items()
    ]
    return pl.DataFrame(records, schema)


def summary_frame(trials: pl.DataFrame, metrics: tuple[str, ...]) -> pl.DataFrame:
    """`sd` is the sample's, over the `n` folds and seeds that gave a value, and null for one."""
    parts = [
        trials.group_by(NAMES, maintain_order=True).agg(
            side=pl.lit(side),
            metric=pl.lit(metric),
            mean=pl.col(f"{side}_{metric}").mean(),
            sd=pl.col(f"{side}_{metric}").std(),
            n=pl.col(f"{side}_{metric}").count(),
            finished=(pl.col("status") == FINISHED).sum(),
            failed=(pl.col("status") == FAILED).sum(),
            not_run=(pl.col("status") == NOT_RUN).sum(),
        )
        for side in SIDES
        for metric in metrics
    ]
    return pl.concat(parts)


def _outcome(trial: Trial, metrics: tuple[str, ...]) -> dict[str, object]:
    if not trial.finished:
        note = trial.root / "failures" / trial.key
        return {"status": FAILED, "failure": note.read_text(encoding="utf-8")} if note.exists() else {"status": NOT_RUN}
    measured, seconds = trial.result.measured, trial.seconds()
    values = {f"{side}_{name}": (measured[side] | seconds).get(name) for side in SIDES for name in metrics}
    finite = {name: value for name, value in values.items() if value is not None and math.isfinite(value)}
    return {"status": FINISHED, **finite, **seconds}
