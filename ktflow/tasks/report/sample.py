"""How many students stand behind the test figures, and a caution if they are few."""

from pathlib import Path

import polars as pl

FEW_STUDENTS = 30  # below this, resampling students gives intervals that are too narrow


def scored_test_students(split: Path) -> int:
    """A first answer is not scored, so a student needs two to count."""
    scored = pl.scan_parquet(split, glob=False).filter(pl.col("split") == "test", pl.col("interactions") > 1)
    return int(scored.select(pl.len()).collect().item())


def caution(students: int) -> str:
    """Empty if they are enough."""
    if students >= FEW_STUDENTS:
        return ""
    return (
        f"Caution: these figures rest on {students} student{'s' * (students != 1)}. With fewer than {FEW_STUDENTS},"
        " they are rough, and a 95% interval is likely too narrow."
    )
