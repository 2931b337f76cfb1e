"""Brings each student's rows together, holding only a bounded part of the log in memory."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import polars as pl

from ktflow.system.frames import read_parquet, scan_parquet

RUN_CELLS = 16_000_000
RUN_BYTES = 256 * 2**20
_GROUP_ROWS = 16_384
_SAMPLES_A_RUN = 1_000
STUDENT = pl.col("student").str.strip_suffix(".0")  # 12 and 12.0 may turn out to be one student


class Spill:
    """A large log goes to disk as runs sorted by student, and comes back as ranges of students from every run."""

    def __init__(self, frames: Iterable[pl.DataFrame], scratch: Path) -> None:
        self._scratch = scratch
        self._runs: list[Path] = []
        self._samples: list[str] = []
        self._held: list[pl.DataFrame] = []
        held_cells = held_bytes = 0.0
        for frame in frames:
            if held_cells > RUN_CELLS or held_bytes > RUN_BYTES:
                self._write_run()
                held_cells = held_bytes = 0
            self._held.append(frame)
            held_cells, held_bytes = held_cells + frame.height * frame.width, held_bytes + frame.estimated_size()
        if self._runs:
            self._write_run()

    def parts(self, columns: list[pl.Expr]) -> Iterator[pl.DataFrame]:
        """Frames of whole students, in the order of their ids. Rows within a frame are in no order."""
        if not self._runs:
            yield pl.concat(self._held, how="diagonal").select(columns)
            return
        samples, count = sorted(self._samples), len(self._runs)
        cuts = pl.Series(samples[:: len(samples) // count + 1][1:], dtype=pl.String)
        pieces: list[list[pl.LazyFrame]] = [[] for _ in range(len(cuts) + 1)]
        every_column = pl.concat([read_parquet(path, n_rows=0) for path in self._runs], how="diagonal")
        for path in self._runs:
            run = scan_parquet(path)
            students = run.select(STUDENT).collect().to_series()
            for part, (start, stop) in enumerate(pairwise([0, *students.search_sorted(cuts, "left"), len(students)])):
                if stop > start:
                    pieces[part].append(run.slice(start, stop - start))
        for slices in pieces:
            yield pl.concat([every_column.lazy(), *slices], how="diagonal").select(columns).collect()

    def _write_run(self) -> None:
        run, path = pl.concat(self._held, how="diagonal").sort(STUDENT), self._scratch / f"run-{len(self._runs)}"
        self._held = []
        run.write_parquet(path, compression="lz4", statistics=False, row_group_size=_GROUP_ROWS)
        self._runs.append(path)
        self._samples += run.gather_every(len(run) // _SAMPLES_A_RUN + 1).select(STUDENT).to_series().to_list()
