"""Writes an experiment's tables and plots from the trials that have finished."""

from pathlib import Path

import polars as pl

from ktflow.errors import UserError
from ktflow.experiments.grid import METRICS, Grid, Row
from ktflow.experiments.paired import paired_frame
from ktflow.experiments.plots import sensitivity_page
from ktflow.experiments.results import FAILED, summary_frame, trials_frame
from ktflow.experiments.tables import as_latex, as_markdown, make_tables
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
