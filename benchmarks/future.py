"""Prints the table of docs/accuracy.md on the future: `fused`, trained on a log's first 70% by time, on the rest.

python benchmarks/future.py LOG... [--no-daily]

Each LOG is a CSV file with `student`, `correct` and a `time` in epoch seconds, whose rows are in each student's order.
The last row for each log uses no backtest: slices are added to a folder for `kt run`, and `kt score` scores the next.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import typer
from processes import KT, measure

from ktflow.interactions.dates import Periods
from ktflow.kt_models import evaluation
from ktflow.registry.markdown import figure, table
from ktflow.workspace import paths

SIXTHS = Periods(start=0.7, count=6)


def backtest(log: Path, *options: str) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        measure([KT, "backtest", "--data", log, "--model", "fused", *options], Path(folder))
        result = json.loads(Path(folder, paths.BACKTEST).read_bytes())
    afresh, stopped = (
        sum(map(test, result["periods"][1:]))
        for test in (lambda p: p["trained"] == "afresh", lambda p: bool(p["guard"]))
    )
    print(f"{log.name}: of {len(result['periods']) - 1} later nights, {afresh} were afresh and {stopped} stopped.")
    return result["overall"]


def from_outside(log: Path) -> dict[str, Any]:
    rows = pl.read_csv(log, infer_schema=False).with_columns(position=pl.int_range(pl.len()).over("student"))
    times = pl.from_epoch(rows["time"].cast(pl.Int64))
    starts, scored, seconds = SIXTHS.starts(times.sort()), [], []
    period = pl.Series(starts).search_sorted(times, side="right")
    slices = [rows.filter(period == number) for number in range(len(starts) + 1)]
    with TemporaryDirectory() as folder:
        (logs := Path(folder, "logs")).mkdir()
        for number, part in enumerate(slices):
            part.drop("position").write_csv(logs / f"{number}.csv")
            if number:
                measure([KT, "score", logs, "--out", "p.parquet"], logs.parent)
                scored.append(
                    pl.read_parquet(logs.with_name("p.parquet")).join(part, on=["student", "position"], how="semi")
                )
            if number < len(starts):
                run = [KT, "run", "--data", logs, "--models", "fused", "--set", "registry.auto_promote=true"]
                seconds.append(measure(run, logs.parent).cpu)
    shares = ", ".join(f"{night / seconds[0]:.2f}" for night in seconds[1:])
    print(f"{log.name}: the first run took {seconds[0]:.0f} CPU seconds, and the nights {shares} of that.")
    answers = pl.concat(scored)
    new = answers.filter(~pl.col("question").is_in(slices[0]["question"].implode()))
    return {"all": evaluation.measure(answers), "new_questions": evaluation.measure(new)}


def main(logs: list[Path], daily: bool = True) -> None:
    rows = []
    for log in map(Path.resolve, logs):
        sixths = backtest(log)
        results = {"Never updated": sixths["frozen"], "Updated before each sixth": sixths["updated"]}
        results |= {"Updated daily": backtest(log, "--days", "1")["updated"]} if daily else {}
        for name, found in (results | {"Each sixth, by `kt run` and `kt score`": from_outside(log)}).items():
            figures = found["all"]["auc"], found["new_questions"]["auc"], found["all"]["log_loss"], found["all"]["ece"]
            rows.append([log.name.partition(".")[0], name, *map(figure, figures)])
    print(table(["Log", "Model", "AUC", "On new questions", "Log loss", "ECE"], rows))


if __name__ == "__main__":
    typer.run(main)
