"""Measures whether a registered model's mastery means what it says, on students that it has not seen.

    python benchmarks/mastery.py --workspace DIR [--model fused]

For a model of the default simulation: the correlation with the simulator's true mastery, on a fresh class.
For any model: how often a concept's mastery is higher after a right answer on it than after a wrong one, all else
the same, on the test students of the workspace's log. It exits with 1 if a target is missed.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
import typer

from ktflow.interactions.table import read_parts
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.registry.loading import load_version
from ktflow.registry.seen import unseen_students
from ktflow.registry.store import open_store
from ktflow.tasks.simulate import simulate
from ktflow.workspace import paths

FRESH_SEED = 2**31  # another class on the same curriculum, which no default run trains on
LEAST_CORRELATION, LEAST_SHARE = 0.8, 0.99


def correlations(tracer: Tracer, students: int) -> tuple[float, float]:
    """Pearson's, over every pair of a student and a concept, and over those that the student has practised."""
    truth = simulate(students, FRESH_SEED)
    if set(truth.mastery["concept"]) != set(tracer.concepts):
        sys.exit("The model was trained on a simulated platform of another size. Train it on the default one.")
    pairs = tracer.mastery(truth.log).join(truth.mastery, on=["student", "concept"], suffix="_true")
    correlation = pl.corr("mastery", "mastery_true")
    return pairs.select(correlation).item(), pairs.filter(pl.col("attempts") > 0).select(correlation).item()


def gains(tracer: Tracer, log: pl.DataFrame, cases: int) -> pl.Series:
    """For random tagged answers and each of their concepts: mastery had it been right, less had it been wrong."""
    log = log.with_row_index("row")
    tagged = log.filter(pl.col("concepts").list.len() > 0)
    chosen = tagged.sample(min(cases, len(tagged)), seed=0)
    # The answer's own hints and time would contradict one of the two outcomes, so neither gets them.
    outcomes = [name for name, role in tracer.columns.items() if role == "outcome" and name in log]
    found = []
    for row, position, concepts in chosen.select("row", "position", "concepts").iter_rows():
        before, answer = log[row - position : row], log[row].drop(outcomes)
        right, wrong = (
            tracer.mastery(pl.concat([before, answer.with_columns(correct=pl.lit(correct, pl.Int8))], how="diagonal"))
            for correct in (1, 0)
        )
        found.append((right["mastery"] - wrong["mastery"]).filter(right["concept"].is_in(concepts)))
    if not found:
        sys.exit("No unseen student has answered a question with a concept.")
    return pl.concat(found)


def main(workspace: Path = Path(), model: str = "champion", cases: int = 2000, students: int = 500) -> None:
    store, table = open_store(workspace), workspace / paths.TABLE
    version = store.find(model)
    tracer, met = load_version(store, version, held_out=True), True
    print(f"Mastery of {version}")
    everyone = pl.scan_parquet(table).filter(position=0).select("student").collect().to_series()
    if version.simulated:
        overall, practised = correlations(tracer, students)
        print(f"Correlation with the truth, {students:,} new students: {overall:.3f} (target {LEAST_CORRELATION})")
        print(f"The same, on practised concepts only: {practised:.3f}")
        met &= overall >= LEAST_CORRELATION
    gain = gains(tracer, next(read_parts(table, unseen_students(store, version, everyone))), cases).to_numpy()
    share = float(np.mean(gain > 0))
    print(f"Higher after a right answer, in {len(gain):,} cases: {share:.2%} (target {LEAST_SHARE:.0%})")
    print(f"Median difference: {np.median(gain):.3f}")
    sys.exit(not (met and share >= LEAST_SHARE))


if __name__ == "__main__":
    typer.run(main)
