"""Keeps the rows of some whole students while a log streams by."""

import polars as pl

from ktflow.system.frames import compacted
from ktflow.tasks.ingest.spill import STUDENT

SAMPLE_ROWS = 60_000
ROWS_A_STUDENT = 3_000  # so that one account cannot fill the sample


class Sample:
    def __init__(self) -> None:
        self._frames: list[pl.DataFrame] = []
        self._one_in = 1  # students

    def add(self, rows: pl.DataFrame) -> None:
        self._frames.append(self._chosen(rows))
        if sum(map(len, self._frames)) > 2 * SAMPLE_ROWS:
            self._frames = [self.rows()]

    def rows(self) -> pl.DataFrame:
        rows = pl.concat(self._frames, how="diagonal")
        while True:
            counts = rows["student"].unique_counts()
            if counts.clip(upper_bound=ROWS_A_STUDENT).sum() <= SAMPLE_ROWS:
                break
            self._one_in *= 2
            rows = self._chosen(rows)
        is_early = pl.int_range(pl.len()).over("student") < ROWS_A_STUDENT
        return rows.filter(is_early) if (counts > ROWS_A_STUDENT).any() else rows

    def _chosen(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows if self._one_in == 1 else compacted(rows.filter(STUDENT.hash() % self._one_in == 0))
