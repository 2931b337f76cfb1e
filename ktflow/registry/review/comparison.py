"""Scores two versions on the same current students, none of whom either trained or validated on."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.students import is_simulated
from ktflow.interactions.table import read_parts
from ktflow.kt_models.evaluation.metrics import gather_scored, paired_auc_difference, summarise
from ktflow.registry.loading import load_version
from ktflow.registry.review.seen import unseen_students
from ktflow.registry.store import Store
from ktflow.registry.version import Version
from ktflow.system.frames import scan_parquet, spooled

MIN_STUDENTS = 5  # with fewer, an interval from resampling students means nothing

Verdict = Literal["better", "no clear difference", "worse"]


@dataclass(frozen=True)
class Comparison:
    champion: Version
    challenger: Version
    students: int
    champion_measures: dict[str, Any]
    challenger_measures: dict[str, Any]
    difference: float  # of AUC: the challenger's less the champion's
    low: float
    high: float

    @property
    def verdict(self) -> Verdict:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "no clear difference"


def compare(store: Store, table: Path, champion: Version, challenger: Version) -> Comparison:
    students = _eligible_students(store, table, [champion, challenger])
    old, new = load_version(store, champion), load_version(store, challenger)

    def score(log: pl.DataFrame) -> pl.DataFrame:
        # The champion's exposure defines the slices for both, so that they hold the same rows.
        scored = old.score(log).with_columns(*old.bank.exposure(log))
        return scored.drop("question").with_columns(challenger_p=new.score(log)["p"])

    with spooled(map(score, read_parts(table, students)), table.parent) as on_disk:
        scored = gather_scored(on_disk)
    interval = paired_auc_difference(scored["student"], scored["correct"], scored["challenger_p"], scored["p"])
    if not all(map(math.isfinite, interval)):
        raise UserError(f"The {len(students)} students that neither version has seen lack right or wrong answers.")
    measures = summarise(scored), summarise(scored.with_columns(p="challenger_p"))
    return Comparison(champion, challenger, len(students), *measures, *interval)


def _eligible_students(store: Store, table: Path, versions: list[Version]) -> pl.Series:
    if not table.exists():
        raise UserError(f"A review needs the current interactions, and {table} is missing. Run `kt run` or `dvc pull`.")
    simulated = is_simulated(table)
    if simulated and not all(version.simulated for version in versions):
        raise UserError(
            "The current log is simulated, so it cannot judge a model of real students. Run `kt run --data LOG` first."
        )
    with_a_prediction = scan_parquet(table).filter(pl.col("position") == 1).select("student")
    students = with_a_prediction.collect(engine="streaming").to_series()
    for version in versions:
        if simulated or not version.simulated:
            students = unseen_students(store, version, students)
    if len(students) < MIN_STUDENTS:
        raise UserError(
            f"A review needs {MIN_STUDENTS} current students that neither version trained or validated on, "
            f"and the log has {len(students)}. Wait for more students."
        )
    return students
