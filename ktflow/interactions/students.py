"""What follows from a student's id alone."""

import hashlib
import re
import unicodedata
from pathlib import Path

import polars as pl

from ktflow.system.frames import scan_parquet

# A student's hash falls in one of 100 bins: 20 for test, 16 for each fold.
BINS, TEST_BINS, FOLDS = 100, 20, 5
SIMULATED_STUDENT = r"^simulated-\d+-\d+$"


def student_hash(student: str) -> int:
    """Depends on the id alone, so a student keeps their side as the log grows. Changing it would move everyone."""
    return int.from_bytes(hashlib.sha256(student.encode()).digest()[:7], "big")


def clean_id(student: str, whole: bool) -> str:
    """As a log's rules spell it. Among `whole` ids, 12.0 is 12."""
    student = unicodedata.normalize("NFC", student.strip())
    return student[:-2] if whole and re.fullmatch(r"\d+\.0", student) else student


def is_simulated(table: Path) -> bool:
    """Whether an interactions table holds simulated students, however their log was renamed or converted."""
    found = scan_parquet(table).select("student").unique().select(pl.all().str.contains(SIMULATED_STUDENT).any())
    return found.collect(engine="streaming").item()
