"""Plants faults in ten questions of each log, and prints how many are flagged, and how many of the others are.

python benchmarks/flags.py LOG... [--seeds 10]
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import typer

from ktflow.system.frames import read_parquet
from ktflow.tasks.analyse.ability import Rasch
from ktflow.tasks.analyse.answers import Answers
from ktflow.tasks.analyse.questions import describe_questions
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.stage import ingest

PLANTED, LEAST_ANSWERS = 10, 100


def with_fault(table: pl.DataFrame, fault: str, chosen: list[str], rng: np.random.Generator) -> pl.DataFrame:
    correct, later = pl.col("correct"), pl.col("time") > pl.col("time").median().over("question")
    if fault == "tagged at random":
        others = table.filter(pl.col("concepts").list.len() > 0)["concepts"].sample(PLANTED, seed=rng.integers(99))
        return table.update(pl.DataFrame({"question": chosen, "concepts": others}), on="question")
    faulty = {
        "inverted": 1 - correct,
        "inverted from midway": pl.when(later).then(1 - correct).otherwise(correct),
        "half of its right answers wrong from midway": correct * ~(later & pl.Series(rng.random(len(table)) < 0.5)),
    }[fault]
    return table.with_columns(correct=pl.when(pl.col("question").is_in(chosen)).then(faulty).otherwise(correct))


def flagged(table: pl.DataFrame, fault: str, flag: str, seed: int) -> tuple[int, float]:
    """The planted questions that have the flag, and the share of the other judged ones that do."""
    rng, counts = np.random.default_rng(seed), table["question"].value_counts().sort("question")
    chosen = rng.choice(counts.filter(pl.col("count") >= LEAST_ANSWERS)["question"], PLANTED, replace=False).tolist()
    answers = Answers.of(with_fault(table, fault, chosen, rng))
    found = describe_questions(answers, Rasch.fit(answers)).filter(pl.col("students") >= 30)
    has_flag, planted = found["flags"].str.contains(flag).fill_null(False), found["question"].is_in(chosen)
    return has_flag.filter(planted).sum(), has_flag.filter(~planted).mean()


def main(logs: list[Path], seeds: int = 10) -> None:
    print("| Log | Fault | Flag | Found of ten: mean | Least | Others flagged |\n|---|---|---|---|---|---|")
    for log in logs:
        with TemporaryDirectory() as folder:
            ingest(log, Path(folder, "table.parquet"), LogOptions())
            table = read_parquet(Path(folder, "table.parquet"))
        faults = {"inverted": "miskeyed", "tagged at random": "other_concept"}
        if "time" in table:
            faults |= dict.fromkeys(("inverted from midway", "half of its right answers wrong from midway"), "changed")
        for fault, flag in faults.items():
            found, others = np.array([flagged(table, fault, flag, seed) for seed in range(seeds)]).T
            figures = f"{found.mean():.1f} | {found.min():.0f} | {others.mean():.1%}"
            print(f"| {log.name.partition('.')[0]} | {fault} | `{flag}` | {figures} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
