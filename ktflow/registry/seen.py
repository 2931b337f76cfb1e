"""Which students a version trained or validated on, although a version holds no student ids.

Usually the hash of an id is enough: its test students are the same whatever the fold, and however the log grows.
A `split` column, or dealing a tiny log by rank, departs from the hash. The seen students are then listed in a file
that stays in the workspace, and the version's tag holds only the file's name.
"""

from pathlib import Path

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.students import BINS, TEST_BINS, student_hash
from ktflow.registry.store import Store
from ktflow.registry.version import Version
from ktflow.system.frames import read_parquet, write_frame
from ktflow.system.hashes import file_hash

BY_HASH = "by hash"


def remember_seen_students(store: Store, split: Path) -> str:
    """Returns the value of the version's `seen_students` tag."""
    students = read_parquet(split)
    if _hashed_to_test(students["student"]).equals(students["split"] == "test"):
        return BY_HASH
    name = f"seen-{file_hash(split)[:32]}.parquet"
    write_frame(students.filter(pl.col("split") != "test").select("student"), store.private_folder() / name)
    return name


def unseen_students(store: Store, version: Version, students: pl.Series) -> pl.Series:
    """Those of `students` that the version certainly did not see."""
    rule = version.tags["seen_students"]
    if rule == BY_HASH:
        return students.filter(_hashed_to_test(students))
    listed = store.private_folder() / Path(rule).name
    if not listed.is_file():
        raise UserError(
            f"The students of {version} were not split by hash, and their list, {listed}, is missing. "
            "Copy it from the workspace that trained that version."
        )
    return students.filter(~students.is_in(read_parquet(listed)["student"].implode()))


def _hashed_to_test(students: pl.Series) -> pl.Series:
    return pl.Series([student_hash(student) % BINS < TEST_BINS for student in students], dtype=pl.Boolean)
