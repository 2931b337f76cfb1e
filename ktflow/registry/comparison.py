"""Scores a champion and a challenger on the same answers, which neither has learnt from. See docs/registry.md."""

import math
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.dates import sampled_dates, start_of_newest
from ktflow.interactions.students import is_simulated
from ktflow.interactions.table import read_parts, read_roles
from ktflow.kt_models.evaluation import paired_auc_difference, summarise
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.registry.groups import group_columns, measure_groups
from ktflow.registry.loading import load_version
from ktflow.registry.seen import unseen_students
from ktflow.registry.store import Store
from ktflow.registry.version import Version
from ktflow.system.frames import scan_parquet, spool

MIN_STUDENTS = 5  # with fewer, an interval from resampling students means nothing
ENOUGH_ANSWERS, ENOUGH_STUDENTS = 1000, 10  # a review goes back in time until it has so many
NEWEST_SHARE = 0.1  # of the answers, where no two dates tell the versions apart

Verdict = Literal["better", "no clear difference", "worse"]


@dataclass(frozen=True)
class Comparison:
    champion: Version
    challenger: Version
    held_out: bool  # their held-out copies were scored, on test students; else they themselves, on later answers
    since: datetime | None  # None for a log without dates
    students: int
    champion_measures: dict[str, Any]
    challenger_measures: dict[str, Any]
    champion_groups: pl.DataFrame
    challenger_groups: pl.DataFrame
    difference: float  # of AUC: the challenger's less the champion's
    low: float
    high: float

    @property
    def verdict(self) -> Verdict:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "no clear difference"


def compare(store: Store, table: Path, champion: Version, challenger: Version) -> Comparison:
    versions, students = (champion, challenger), _current_students(table, champion, challenger)
    ends = sorted(filter(None, (version.learnt_until for version in versions)))
    recent = _Recent.of(table, students)
    since = recent.after(ends[1]) if recent and len(ends) == 2 else None
    held_out = not (recent and since and since <= recent.enough_from and len(recent.students) >= MIN_STUDENTS)
    old, new = (load_version(store, version, held_out).on_tables() for version in versions)
    if held_out:
        students = _test_students(store, table, students, [(champion, old), (challenger, new)])
        if recent := _Recent.of(table, students):
            newest = recent.after(ends[0]) if ends else None
            since = min(newest or start_of_newest(recent.dates, NEWEST_SHARE), recent.enough_from)
    if recent:
        students = recent.students.filter(pl.col("last") >= since)["student"]

    def score(log: pl.DataFrame) -> pl.DataFrame:
        # The champion's exposure defines the slices for both, so that they hold the same rows.
        scored = old.score(log).with_columns(*old.bank.exposure(log), challenger_p=new.score(log)["p"])
        scored = scored.with_columns(pl.col("student").hash()).drop("question")
        if columns := group_columns(table):
            scored = scored.with_columns(groups=log.select(pl.col(columns).cast(pl.String)).to_struct())
        return scored.filter(log["time"] >= since) if recent else scored

    with TemporaryDirectory(dir=table.parent, prefix=".spool-") as scratch:
        parts = spool(map(score, read_parts(table, students)), Path(scratch))
        scored = pl.concat(parts).filter(pl.col("position") > 0).collect(engine="streaming")
    groups = scored.drop_in_place("groups").struct.unnest() if "groups" in scored else pl.DataFrame()
    challengers = scored.with_columns(p="challenger_p")
    interval = paired_auc_difference(challengers, scored)
    if not all(map(math.isfinite, interval)):
        raise UserError(f"The {len(students)} students that neither version has seen lack right or wrong answers.")
    measures = (
        summarise(scored),
        summarise(challengers),
        measure_groups(scored, groups),
        measure_groups(challengers, groups),
    )
    return Comparison(champion, challenger, held_out, since if recent else None, len(students), *measures, *interval)


@dataclass(frozen=True)
class _Recent:
    """When some students answered."""

    dates: pl.Series
    students: pl.DataFrame  # each `student`, and the `last` time that they did
    enough_from: datetime  # the latest time that leaves enough answers and students; the first if none does

    @classmethod
    def of(cls, table: Path, students: pl.Series) -> "_Recent | None":
        own = scan_parquet(table).filter(pl.col("student").is_in(students.implode()))
        if (dates := sampled_dates(own)) is None:
            return None
        lasts = own.group_by("student").agg(last=pl.max("time")).collect(engine="streaming").drop_nulls()
        enough = min(dates.tail(ENOUGH_ANSWERS)[0], lasts["last"].sort().tail(ENOUGH_STUDENTS)[0])
        return cls(dates, lasts, enough)

    def after(self, time: datetime) -> datetime | None:
        """The first answer's, if there is any."""
        return next(iter(self.dates.filter(self.dates > time)), None)


def _current_students(table: Path, *versions: Version) -> pl.Series:
    if not table.exists():
        raise UserError(f"A review needs the current interactions, and {table} is missing. Run `kt run` or `dvc pull`.")
    if is_simulated(table) and not all(version.simulated for version in versions):
        raise UserError(
            "The current log is simulated, so it cannot judge a model of real students. Run `kt run --data LOG` first."
        )
    with_a_prediction = scan_parquet(table).filter(pl.col("position") == 1).select("student")
    students = with_a_prediction.collect(engine="streaming").to_series()
    return students.filter(~students.is_in(read_roles(table).left_out))


def _test_students(store: Store, table: Path, students: pl.Series, versions: list[tuple[Version, Tracer]]) -> pl.Series:
    simulated, roles = is_simulated(table), read_roles(table)
    for version, tracer in versions:
        if simulated or not version.simulated:
            students = unseen_students(store, version, students)
            if roles.float_students and "student" not in tracer.reading.conventions.whole_ids:  # it knew 12 as 12.0
                students = unseen_students(store, version, students + ".0").str.strip_suffix(".0")
    if len(students) < MIN_STUDENTS:
        raise UserError(
            f"A review needs {MIN_STUDENTS} current students that neither version trained or validated on, "
            f"and the log has {len(students)}. Wait for more students."
        )
    return students
