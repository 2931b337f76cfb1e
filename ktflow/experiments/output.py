"""Writes an experiment's tables and plots from the trials that have finished."""

from pathlib import Path

import polars as pl

from ktflow.errors import UserError
from ktflow.experiments.grid import METRICS, Grid, Row
from ktflow.experiments.paired import paired_frame
from ktflow.experiments.plots import sensitivity_page
from ktflow.experiments.results import FAILED, summary_frame, trials_frame
from ktflow.experiments.tables import as_latex, as_markdown, make_tables
from ktflow.tasks.output import write_frame, written_whole


def write_results(grid: Grid, rows: list[Row], out: Path) -> None:
    """Prints the tables too. Then raises UserError if a trial has failed."""
    metrics, against = grid.experiment.common.metrics, grid.experiment.common.against
    trials = trials_frame(rows, metrics)
    summary, paired = summary_frame(trials, metrics), paired_frame(rows, against)
    for name, frame in {"trials": trials, "summary": summary, "paired": paired}.items():
        write_frame(frame, out / f"{name}.csv")
    tables = make_tables(trials, summary, paired)
    write_text(as_markdown(tables), out / "results.md")
    write_text(as_latex(tables), out / "results.tex")
    if grid.sweeps:
        write_text(sensitivity_page(grid, summary), out / "sensitivity.html")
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


def write_text(text: str, out: Path) -> None:
    with written_whole(out) as draft:
        draft.write_text(text, encoding="utf-8")
