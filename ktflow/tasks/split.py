"""The `split` stage: deals students, never rows, to the train, valid and test sides."""

import logging
from pathlib import Path

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.students import BINS, FOLDS, TEST_BINS, student_hash
from ktflow.interactions.table import read_roles
from ktflow.system.frames import scan_parquet

SIDES = ("train", "valid", "test")
TEST_FOLD = -1
MIN_STUDENTS = len(SIDES)

log = logging.getLogger(__name__)


def split_students(table: Path, out: Path, fold: int) -> None:
    """Writes `student`, `interactions`, `right`, `hash`, `fold` and `split`, in the table's order. Bots get no row."""
    students = list_students(scan_parquet(table))
    students = assign_sides(students.filter(~pl.col("student").is_in(read_roles(table).left_out)), fold)
    _require_both_outcomes(students, "The log")
    _require_both_outcomes(students.filter(split="train"), "The training students' part of the log")
    students.write_parquet(out, row_group_size=1_000_000)
    counts = {side: int((students["split"] == side).sum()) for side in SIDES}
    log.info("Students: %s", ", ".join(f"{count:,} {side}" for side, count in counts.items()))


def list_students(interactions: pl.LazyFrame) -> pl.DataFrame:
    """Each student's `interactions` and `right` answers, and their `split` if the log gives one."""
    totals = [pl.len().alias("interactions"), pl.col("correct").cast(pl.Int64).sum().alias("right")]
    if "split" not in interactions.collect_schema():
        return interactions.group_by("student", maintain_order=True).agg(totals).collect(engine="streaming")
    runs = interactions.group_by("student", "split", maintain_order=True).agg(totals).collect(engine="streaming")
    torn = runs.drop_nulls("split").filter(pl.col("student").is_duplicated())
    if len(torn):
        raise UserError(
            f"The split column puts student {torn['student'][0]!r} on more than one side. Students are split, "
            "never rows: give each student one side, or remove the column."
        )
    return runs.group_by("student", maintain_order=True).agg(
        pl.col("interactions", "right").sum(), pl.col("split").drop_nulls().first()
    )


def assign_sides(students: pl.DataFrame, valid_fold: int) -> pl.DataFrame:
    """Adds `hash`, `fold` and `split` to a frame of distinct students. Its own `split` column overrides the hash."""
    if len(students) < MIN_STUDENTS:
        raise UserError(
            f"The log has {len(students)} student(s), too few to split: training, validation and test need one each "
            "at the very least. Use a log with more students, or check that the right column is read as the student."
        )
    students = students.with_columns(hash=pl.Series(map(student_hash, students["student"]), dtype=pl.Int64))
    bins = pl.col("hash") % BINS
    fold = pl.when(bins < TEST_BINS).then(TEST_FOLD).otherwise((bins - TEST_BINS) % FOLDS)
    if "split" in students and students["split"].is_not_null().any():
        fold = _given_folds().fill_null(fold)
    elif _empty_side(_with_sides(students, fold, valid_fold)):
        log.warning("The hash leaves a side without students, so they are dealt out by the rank of their hash.")
        fold = _dealt_folds(len(students), valid_fold)
    students = _with_sides(students, fold, valid_fold)
    if side := _empty_side(students):
        raise UserError(
            f"The split column leaves no {side} student. Give each side some, or remove the column. Of pyKT's files, "
            "give the folder that holds both train_valid.csv and test.csv, or leave out their folds with --ignore fold."
        )
    return students


def _given_folds() -> pl.Expr:
    """`fold0` to `fold4` stay, and `valid` is fold 0. `train` is hashed into the folds that `valid` leaves."""
    given = pl.col("split")
    first = (given == "valid").any().cast(pl.Int64)
    folds = {"test": TEST_FOLD, "valid": 0} | {f"fold{fold}": fold for fold in range(FOLDS)}
    training = first + pl.col("hash") // BINS % (FOLDS - first)
    return pl.when(given == "train").then(training).otherwise(given.replace_strict(folds, default=None))


def _dealt_folds(students: int, valid_fold: int) -> pl.Expr:
    rank = pl.col("hash").rank("ordinal").cast(pl.Int64) - 1
    tested = max(round(students * TEST_BINS / BINS), 1)
    first = valid_fold if students - tested < FOLDS else 0  # too few to fill every fold: start with the one asked
    return pl.when(rank < tested).then(TEST_FOLD).otherwise((rank - tested + first) % FOLDS)


def _with_sides(students: pl.DataFrame, fold: pl.Expr, valid_fold: int) -> pl.DataFrame:
    side = pl.col("fold").replace_strict({TEST_FOLD: "test", valid_fold: "valid"}, default="train")
    return students.with_columns(fold=fold.cast(pl.Int8)).with_columns(split=side)


def _empty_side(students: pl.DataFrame) -> str | None:
    return next((side for side in SIDES if side not in students["split"]), None)


def _require_both_outcomes(students: pl.DataFrame, subject: str) -> None:
    right, answers = students["right"].sum(), students["interactions"].sum()
    if right in (0, answers):
        raise UserError(
            f"{subject} has one class only: all {answers:,} answers are {'correct' if right else 'incorrect'}, "
            "so there is nothing to learn. Check the column read as `correct`, and the pass mark."
        )
