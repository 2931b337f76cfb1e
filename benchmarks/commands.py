"""Times each `kt` command as a whole process, on a small and on a large simulated log.

python benchmarks/commands.py [--students 100,10000]

Runs and the experiment train `fused` for one epoch. A command that serves is timed until it says that it does.
"""

import json
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import typer
from processes import KT, Usage, measure

EXPERIMENT = {"data": {"log": {"path": "log.csv"}}, "models": ["fused"], "set": {"fused.train.epochs": 1}}
READY = ("Serving ", "ktflow/", "Waiting for training")
COMMANDS = {
    "`kt --help`": "kt --help",
    "`kt init`": "kt init",
    "`kt simulate`": "kt simulate --students {students} --out log.csv",
    "`kt ingest`": "kt ingest log.csv --out table.parquet",
    "`kt run`": "kt run --data log.csv --models fused --set fused.train.epochs=1",
    "`kt run`, another seed": "kt run --set seed=1",
    "`kt run`, nothing to do": "kt run",
    "`dvc repro`, nothing to do": "dvc repro",
    "`kt score`": "kt score log.csv --out scores.parquet",
    "`kt predict`, a question a student": "kt predict --history log.csv --candidates next.csv --out p.csv",
    "`kt mastery`": "kt mastery --history log.csv --out mastery.csv",
    "`kt recommend`": "kt recommend --history log.csv --out recommended.csv",
    "`kt report`": "kt report --history log.csv --out class.html",
    "`kt versions`": "kt versions",
    "`kt review`": "kt review",
    "`kt promote --force`": "kt promote --force",
    "`kt rollback`": "kt rollback",
    "`kt restore`": "kt restore champion --out restored",
    "`kt prune`": "kt prune",
    "`kt experiment`, one trial": "kt experiment experiment.yaml",
    "`kt serve`": "kt serve --port 0",
    "`kt schedule`": "kt schedule --cron '0 0 1 1 *'",
    "`kt join`": "kt join",
}


def time_commands(students: int, folder: Path) -> list[Usage]:
    (folder / "experiment.yaml").write_text(json.dumps(EXPERIMENT))
    usages = []
    for command in COMMANDS.values():
        program, *arguments = shlex.split(command.format(students=students))
        if "next.csv" in arguments:
            answers = pl.read_parquet(folder / "table.parquet", columns=["student", "question"])
            answers.unique("student").write_csv(folder / "next.csv")
        usages.append(measure([KT.with_name(program), *arguments], folder, lambda line, _: line.startswith(READY)))
    return usages


def main(students: str = "100,10000") -> None:
    columns = {}
    for count in map(int, students.split(",")):
        with TemporaryDirectory() as folder:
            usages = time_commands(count, Path(folder))
            interactions = len(pl.read_parquet(Path(folder, "table.parquet"), columns=["correct"]))
        columns[f"{interactions:,} interactions"] = [
            f"{usage.wall:.1f} s, {usage.gigabytes:.1f} GB" for usage in usages
        ]
    for row in [("Command", *columns), ["---"] * (len(columns) + 1), *zip(COMMANDS, *columns.values(), strict=True)]:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    typer.run(main)
