"""The interactions table: one row an answer, each student's rows together and in order."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

REQUIRED_COLUMNS = pl.Schema(
    {
        "student": pl.String,
        "position": pl.Int32,
        "question": pl.String,
        "concepts": pl.List(pl.String),
        "correct": pl.Int8,
    }
)
# A bundle is a student's consecutive rows with one non-null `bundle`. Times are UTC.
OPTIONAL_COLUMNS = pl.Schema({"time": pl.Datetime("ms"), "bundle": pl.String, "split": pl.String})
METADATA_KEY = "ktflow"
PART_ROWS = 1_000_000

Role = Literal["context", "outcome"]


@dataclass(frozen=True)
class Roles:
    """What the table's other columns mean. They are Float64 (a quantity) or String (a category or an id)."""

    columns: dict[str, Role] = field(default_factory=dict)
    time_marks: Literal["asking", "answering"] = "answering"

    def to_metadata(self) -> dict[str, str]:
        return {METADATA_KEY: json.dumps(asdict(self))}


def read_roles(table: Path) -> Roles:
    stored = pl.read_parquet_metadata(table).get(METADATA_KEY)
    return Roles(**json.loads(stored)) if stored else Roles()


def read_parts(table: Path, rows: int = PART_ROWS) -> Iterator[pl.DataFrame]:
    """Yields the table as frames of whole students, about `rows` long, so that any log fits in memory."""
    scan = pl.scan_parquet(table)
    starts = scan.with_row_index().filter(pl.col("position") == 0).select("index").collect(engine="streaming")
    first_rows = starts.to_series().to_numpy().astype(np.int64)
    _, first_in_part = np.unique(first_rows // rows, return_index=True)
    cuts = first_rows[first_in_part].tolist()
    for start, stop in zip(cuts, [*cuts[1:], None], strict=True):
        yield scan.slice(start, None if stop is None else stop - start).collect()
