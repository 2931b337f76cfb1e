"""Prints how far test AUC falls when a share of the test students' history is corrupted by each of MASKT's noises.

    python benchmarks/robustness.py LOG [--models maskt,dkt] [--work DIR]

Only untouched answers are scored, on the clean history and on the corrupted one. A shifted answer would else be
predicted from itself.
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import polars as pl
import typer
from trials import finished_trial

from ktflow.interactions.table import read_parts
from ktflow.kt_models.base.scores import auc
from ktflow.kt_models.maskt.noise import SPAN
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.registry.markdown import figure, table
from ktflow.workspace import paths

Noise = Callable[[pl.DataFrame, float], pl.DataFrame]  # the corrupted log, which marks the rows that it `touched`


def fragmentation(log: pl.DataFrame, share: float) -> pl.DataFrame:
    """Answers are missing, so their rows are dropped, as `ingest` drops them."""
    return log.filter(pl.col("draw") >= share).with_columns(touched=False)


def discrepancy(log: pl.DataFrame, share: float) -> pl.DataFrame:
    """Answers contradict what the student did."""
    touched = pl.col("draw") < share
    return log.with_columns(correct=(pl.col("correct") - touched).abs(), touched=touched)


def reordering(log: pl.DataFrame, share: float) -> pl.DataFrame:
    """Within spans, each answer moves to the question before it."""
    span = ["student", pl.col("position") // SPAN]
    touched = pl.first("draw").over(span) < share
    shifted = pl.col("correct").shift(-1).fill_null(pl.first("correct")).over(span)
    return log.with_columns(correct=pl.when(touched).then(shifted).otherwise("correct"), touched=touched)


def change_in_auc(tracer: Tracer, log: pl.DataFrame, noise: Noise, share: float) -> float:
    noisy = noise(log.with_columns(clean=tracer.score(log)["p"]), share)
    scored = noisy.with_columns(p=tracer.score(noisy)["p"]).filter(~pl.col("touched"), pl.col("position") > 0)
    correct = scored["correct"].to_numpy()
    return auc(correct, scored["p"].to_numpy()) - auc(correct, scored["clean"].to_numpy())


def main(log: Path, models: str = "maskt,deckt,dkt,fused", work: Path | None = None) -> None:
    work, names = work or Path(mkdtemp()), models.split(",")
    trials = [finished_trial(log, name, work) for name in names]
    tested = pl.concat(
        read_parts(
            trials[0].path(paths.TABLE), pl.read_parquet(trials[0].path(paths.SPLIT)).filter(split="test")["student"]
        )
    )
    tested = tested.with_columns(draw=np.random.default_rng(0).random(len(tested)))
    tracers = [Tracer.load(trial.result.folder) for trial in trials]
    rows = [
        [noise.__name__, f"{share:.0%}", *(figure(change_in_auc(one, tested, noise, share)) for one in tracers)]
        for noise in (fragmentation, discrepancy, reordering)
        for share in (0.1, 0.3)
    ]
    print(table(["Noise", "Share", *names], rows))


if __name__ == "__main__":
    typer.run(main)
