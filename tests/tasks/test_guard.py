"""A simulated log's newest answers arrive, spoilt as exports are, or changed as real life changes them."""

from dataclasses import asdict
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from ktflow.datasets.simulator.platform import Platform
from ktflow.errors import UserError
from ktflow.kt_models.base.scores import sigmoid
from ktflow.tasks.guard.stage import guard
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.stage import ingest
from ktflow.tasks.simulate import simulate

PLATFORM = Platform(questions=150, concepts=8, mean_length=80)
COLUMNS = ("student", "question", "concepts", "correct", "time")
TIME, CORRECT = pl.col("time"), pl.col("correct")


def run_guard(folder, log, path="logs", **switches):
    """As the pipeline does, before any model has been trained."""
    log.write_parquet(folder / "log.parquet")
    (folder / "account").write_text(ingest(folder / "log.parquet", folder / "table.parquet", LogOptions()).to_json())
    read = (folder / name for name in ("table.parquet", "account", "accepted", "accepted table", "metrics"))
    guard(*read, {}, folder / "new", folder / "new table", asdict(LogOptions()) | {"path": path}, 0.2, **switches)
    (folder / "new").replace(folder / "accepted")
    (folder / "new table").replace(folder / "accepted table")


@pytest.fixture(scope="module")
def halves():
    log = simulate(300, platform=PLATFORM).log.select(COLUMNS).sort("time")
    log = log.with_columns(pl.col("student").str.replace("simulated-0-", "s"))
    return log[: len(log) * 6 // 10], log[len(log) * 6 // 10 :].head(4000)


def shuffled(rows, column):
    ids = rows[column].unique().sort()
    return rows.with_columns(pl.col(column).replace(ids, ids.shuffle(0)))


def hashed(rows, column):
    return rows.with_columns(pl.col(column).hash().cast(pl.String))


def thinned(rows, share):
    return rows.with_columns(
        correct=(CORRECT * pl.Series(np.random.default_rng(0).random(len(rows)) < share)).cast(pl.Int8)
    )


def cohort(old):
    log = simulate(40, seed=1, platform=PLATFORM).log.select(COLUMNS)
    start = pl.lit(old["time"].max()) + timedelta(hours=12)
    return log.with_columns(
        pl.col("student").str.replace("simulated", "c"), time=TIME - TIME.min().over("student") + start
    ).cast(old.schema)


def one_day(rows, spoilt):
    day = TIME.dt.date() == rows["time"].dt.date()[len(rows) // 2]
    return pl.concat([rows.filter(~day), spoilt(rows.filter(day))])


def inverted(rows):
    return rows.with_columns(correct=1 - CORRECT)


BAD_DAYS = {
    "inverted": (lambda old, new: inverted(new), "inverted"),
    "one day inverted": (lambda old, new: one_day(new, inverted), "inverted"),
    "all right": (lambda old, new: new.with_columns(CORRECT * 0 + 1), "constant"),
    "one day all wrong": (lambda old, new: one_day(new, lambda rows: rows.with_columns(CORRECT * 0)), "constant"),
    "students with a prefix": (lambda old, new: new.with_columns(student="id-00" + pl.col("student")), "student ids"),
    "questions hashed": (lambda old, new: hashed(new, "question"), "question ids"),
    "questions shuffled": (lambda old, new: shuffled(new, "question"), "question ids"),
    "no concepts": (lambda old, new: new.with_columns(concepts=pl.lit("")), "concepts are gone"),
    "no times": (lambda old, new: new.with_columns(time=pl.when(TIME.is_null()).then(TIME)), "times are gone"),
    "in minutes": (
        lambda old, new: new.with_columns((TIME.to_physical() // 60).cast(old["time"].dtype)),
        "another unit",
    ),
    "in the future": (lambda old, new: new.with_columns(TIME + timedelta(days=40_000)), "in the future"),
    "loaded twice": (lambda old, new: pl.concat([new, new]), "loaded twice"),
    "yesterday again": (lambda old, new: old.tail(2000), "loaded twice"),
    "yesterday redated": (lambda old, new: old.tail(4000).with_columns(TIME + timedelta(days=60)), "loaded twice"),
}
BAD_LOGS = {
    "inverted": (inverted, "inverted"),
    "students": (lambda log: hashed(log, "student"), "student ids"),
    "students shuffled": (lambda log: shuffled(log, "student"), "student ids"),
    "questions": (lambda log: hashed(log, "question"), "question ids"),
    "concepts": (lambda log: log.drop("concepts"), "concepts are gone"),
    "shrunk": (lambda log: log.head(5000), "shrunk"),
}
REAL_CHANGES = {
    "as usual": lambda old, new: new,
    "a handful": lambda old, new: new.head(3),
    "a new term": lambda old, new: new.with_columns(TIME + timedelta(days=100)),
    "a new cohort": lambda old, new: cohort(old),
    "a cohort beside the old": lambda old, new: pl.concat([new, cohort(old)]),
    "harder": lambda old, new: thinned(new, 0.4),
    "a harder unit": lambda old, new: thinned(hashed(new, "question"), 0.4).with_columns(concepts=pl.lit("calculus")),
    "a wrong clock": lambda old, new: pl.concat([new, old.head(5).with_columns(TIME + timedelta(days=40_000))]),
}


@pytest.mark.parametrize("name", BAD_DAYS)
def test_a_bad_export_is_stopped_until_it_is_mended(halves, tmp_path, name):
    (old, new), (spoil, cause) = halves, BAD_DAYS[name]
    run_guard(tmp_path, old)
    with pytest.raises(UserError, match=f"(?s){cause}.*--accept-changes"):
        run_guard(tmp_path, pl.concat([old, spoil(old, new)], how="vertical_relaxed"))
    run_guard(tmp_path, pl.concat(halves))


@pytest.mark.parametrize("name", BAD_LOGS)
def test_a_whole_log_that_is_exported_badly_is_stopped_until_it_is_accepted(halves, tmp_path, name):
    spoil, cause = BAD_LOGS[name]
    run_guard(tmp_path, halves[0])
    with pytest.raises(UserError, match=cause):
        run_guard(tmp_path, spoil(pl.concat(halves)))
    run_guard(tmp_path, spoil(pl.concat(halves)), overruled=True)
    run_guard(tmp_path, spoil(pl.concat(halves)))


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("name", REAL_CHANGES)
def test_a_real_change_passes(halves, tmp_path, name, dated):
    old, new = halves
    for log in (old, pl.concat([old, REAL_CHANGES[name](old, new)], how="vertical_relaxed")):
        run_guard(tmp_path, log if dated else log.drop("time"))
    assert len(pl.read_parquet(tmp_path / "accepted table")) > len(old)


@pytest.mark.parametrize("name", ["inverted", "all right", "questions shuffled", "no concepts", "loaded twice"])
def test_a_log_without_dates_is_guarded_too(halves, tmp_path, name):
    (old, new), (spoil, cause) = halves, BAD_DAYS[name]
    run_guard(tmp_path, old.drop("time"))
    with pytest.raises(UserError, match=cause):
        run_guard(tmp_path, pl.concat([old, spoil(old, new)], how="vertical_relaxed").drop("time"))


@pytest.mark.parametrize("renumber", [hashed, shuffled])
def test_students_renumbered_in_mid_course_are_told_from_a_class_that_begins_it(tmp_path, renumber):
    rng = np.random.default_rng(0)
    day, student, step = (axis.ravel() for axis in np.mgrid[:8, :60, :15])
    question = 15 * (day // 2) + step
    chance = sigmoid(rng.normal(size=60)[student] + rng.normal(size=60)[question])
    seconds = 1_700_000_000 + 86_400 * day + 60 * step
    log = pl.DataFrame({"student": student, "question": question, "concepts": day // 2, "time": seconds})
    log = log.with_columns(pl.col("student").cast(pl.String), correct=rng.random(len(log)) < chance)
    old, new = log.filter(day < 7), log.filter(day == 7)
    run_guard(tmp_path, old)
    with pytest.raises(UserError, match="student ids"):
        run_guard(tmp_path, pl.concat([old, renumber(new, "student")]))
    run_guard(tmp_path, pl.concat([old, hashed(log.filter(day == 0), "student").with_columns(TIME + 7 * 86_400)]))


def test_an_export_under_a_new_name_is_guarded_unless_it_is_another_log(halves, tmp_path):
    old, new = halves
    run_guard(tmp_path, old, "monday.csv")
    with pytest.raises(UserError, match="inverted"):
        run_guard(tmp_path, pl.concat([old, inverted(new)]), "tuesday.csv")
    run_guard(tmp_path, inverted(new), "another school.csv")


def test_exports_that_always_overlap_need_accepting_once(halves, tmp_path):
    old, new = halves
    run_guard(tmp_path, old)
    first = pl.concat([old, old.tail(1000), new[:1000]])
    with pytest.raises(UserError, match="loaded twice"):
        run_guard(tmp_path, first)
    run_guard(tmp_path, first, overruled=True)
    run_guard(tmp_path, pl.concat([first, new[:2000]]))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["assist2017_timed", "dbe_kt22"])
def test_a_real_log_replayed_week_by_week_is_never_stopped(reference_data, tmp_path, name):
    log = pl.read_csv(reference_data / f"benchmarks/{name}.csv.gz")
    week = log["time"] // (7 * 86_400)
    for end in week.unique().sort():
        run_guard(tmp_path, log.filter(week <= end))
    assert len(pl.read_parquet(tmp_path / "accepted table")) == len(log)
