"""Writes an experiment's results, as tables and plots, from the trials that have finished."""

import math
from pathlib import Path

import polars as pl

from ktflow.errors import UserError
from ktflow.experiments.grid import METRICS, NAMES, SIDES, Grid, Row
from ktflow.experiments.paired import paired_frame
from ktflow.experiments.plots import sensitivity_page
from ktflow.experiments.tables import as_latex, as_markdown, make_tables
from ktflow.experiments.trial import FAILED, FINISHED, NOT_RUN, SECONDS, Trial
from ktflow.system.files import replace_bytes
from ktflow.system.frames import write_frame

# Each file of results, and a phrase by which it is told from a user's file of that name.
RESULT_FILES = {
    **dict.fromkeys(("trials.csv", "summary.csv", "paired.csv"), b"data,model,variant,"),
    **dict.fromkeys(("results.md", "results.tex"), b"standard deviation over the n finished folds and seeds"),
    "sensitivity.html": b"Means over folds and seeds.",
    "attempts.csv": b"attempt,status,valid_auc,",
    "best.yaml": b"before tuning.",
}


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
        note = trial.failure
        return {"status": FAILED, "failure": note.read_text(encoding="utf-8")} if note.exists() else {"status": NOT_RUN}
    measured, seconds = trial.result.measured, trial.seconds()
    values = {f"{side}_{name}": (measured[side] | seconds).get(name) for side in SIDES for name in metrics}
    finite = {name: value for name, value in values.items() if value is not None and math.isfinite(value)}
    return {"status": FINISHED, **finite, **seconds}


def refuse_foreign_results(out: Path) -> None:
    present = {name: (out / name).read_bytes() for name in RESULT_FILES if (out / name).exists()}
    if foreign := [name for name, content in present.items() if RESULT_FILES[name] not in content]:
        raise UserError(f"{out} holds {', '.join(foreign)}, which ktflow did not write. Move them, or change --out.")


def write_results(title: str, grid: Grid, rows: list[Row], out: Path) -> None:
    """Prints the tables too. Then raises UserError if a trial has failed."""
    metrics, against = grid.experiment.metrics, grid.experiment.against
    trials = trials_frame(rows, metrics)
    summary, paired = summary_frame(trials, metrics), paired_frame(rows, against)
    for name, frame in {"trials": trials, "summary": summary, "paired": paired}.items():
        write_frame(frame, out / f"{name}.csv")
    tables = make_tables(trials, summary, paired)
    replace_bytes(out / "results.md", as_markdown(tables).encode())
    replace_bytes(out / "results.tex", as_latex(tables).encode())
    if grid.sweeps:
        replace_bytes(out / "sensitivity.html", sensitivity_page(title, grid, summary))
    else:
        (out / "sensitivity.html").unlink(missing_ok=True)  # an earlier run's would not match these tables

    print(f"\n{as_markdown(tables)}")
    if paired.is_empty() and len(grid.params) > 1:
        print(f"No paired tests: nothing has a finished fold and seed in common with {against!r}. See --against.")
    for metric in set(metrics) - set(METRICS):
        if summary.filter(pl.col("metric") == metric, pl.col("n") > 0).is_empty():
            print(f"No finished trial has a metric named {metric!r}.")
    print(f"The results are in {out}", flush=True)
    if failed := trials.filter(status=FAILED)["trial"].n_unique():
        raise UserError(f"{failed} of {trials['trial'].n_unique()} trials failed. The next run tries them again.")
