"""The interactions table: one row an answer, each student's rows together and in order."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import polars as pl

from ktflow.interactions.conventions import Conventions
from ktflow.system.frames import scan_parquet

REQUIRED_COLUMNS = pl.Schema(
    {
        "student": pl.String(),
        "position": pl.Int32(),
        "question": pl.String(),
        "concepts": pl.List(pl.String),
        "correct": pl.Int8(),
    }
)
# A bundle is a student's consecutive rows with one non-null `bundle`. Times are UTC.
OPTIONAL_COLUMNS = pl.Schema({"time": pl.Datetime("ms"), "bundle": pl.String(), "split": pl.String()})
METADATA_KEY = "ktflow"
JOINER = "\x1f"  # joins a question's concepts into one text, as any printable mark can be part of a name
PART_ROWS = 500_000
# False if the log named none, so that each answer's concepts stand in for its question.
HAS_QUESTIONS = (pl.col("question") != pl.col("concepts").list.join("|")).any()

Role = Literal["context", "outcome", "group"]


@dataclass(frozen=True)
class Roles:
    """What the table's other columns mean. They are Float64 (a quantity) or String (a category or an id)."""

    columns: dict[str, Role] = field(default_factory=dict)
    time_marks: Literal["asking", "answering"] = "answering"
    conventions: Conventions = field(default_factory=Conventions)
    left_out: list[str] = field(default_factory=list)  # students that no model learns from, and no figure counts
    float_students: bool = False  # the log spelt some of their ids as 12.0

    def __post_init__(self) -> None:
        if isinstance(self.conventions, dict):  # as read from JSON
            object.__setattr__(self, "conventions", Conventions(**self.conventions))


def read_roles(table: Path) -> Roles:
    stored = pl.read_parquet_metadata(table).get(METADATA_KEY)
    return Roles(**json.loads(stored)) if stored else Roles()


def read_parts(table: Path, students: pl.Series | None = None) -> Iterator[pl.DataFrame]:
    """Yields frames of whole students, so that any log fits in memory: all students, or only those given.

    Parts are cut every PART_ROWS rows of the chosen students, so nobody else's rows have a say in them.
    """
    scan = scan_parquet(table)
    firsts = scan.select("student", "position").with_row_index("start").filter(position=0).collect(engine="streaming")
    firsts = firsts.with_columns(stop=pl.col("start").shift(-1, fill_value=scan.select(pl.len()).collect().item()))
    if students is not None:
        firsts = firsts.filter(pl.col("student").is_in(students.implode()))
    length = (pl.col("stop") - pl.col("start")).cast(pl.Int64)
    for members in firsts.with_columns(part=(length.cum_sum() - length) // PART_ROWS).partition_by("part"):
        start, stop = members["start"][0], members["stop"][-1]
        in_part = pl.col("student").is_in(members["student"].implode())
        yield scan.slice(start, stop - start).filter(in_part).collect(engine="streaming")


def look_up_students(part: pl.DataFrame, values: Mapping[str, Any]) -> pl.Series:
    """The value of each row's student. Unlike a join, it costs the same however many other students there are."""
    return part["student"].replace_strict({student: values[student] for student in part["student"].unique()})
