"""Brings each student's rows together, holding only a bounded part of the log in memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

RUN_CELLS = 16_000_000
RUN_BYTES = 256 * 2**20
_GROUP_ROWS = 16_384
_SAMPLES_A_RUN = 1_000


class Spill:
    """A large log goes to disk as runs sorted by student, and comes back as ranges of students from every run."""

    def __init__(self, frames: Iterable[pl.DataFrame], scratch: Path) -> None:
        self._runs: list[pl.LazyFrame] = []
        samples, held = [], []
        held_cells = held_bytes = 0.0
        for frame in frames:
            held.append(frame)
            held_cells, held_bytes = held_cells + frame.height * frame.width, held_bytes + frame.estimated_size()
            if held_cells > RUN_CELLS or held_bytes > RUN_BYTES:
                run, path = pl.concat(held, how="diagonal").sort("student"), scratch / f"run-{len(self._runs)}"
                run.write_parquet(path, compression="lz4", row_group_size=_GROUP_ROWS)
                self._runs.append(pl.scan_parquet(path, glob=False))
                samples += run["student"].gather_every(len(run) // _SAMPLES_A_RUN + 1).to_list()
                held, held_cells, held_bytes = [], 0, 0
        samples.sort()
        parts = len(self._runs) + 1
        self._cuts = sorted({samples[len(samples) * part // parts] for part in range(1, parts)})
        self._runs += [frame.lazy() for frame in held]

    def parts(self, columns: list[pl.Expr]) -> Iterator[pl.DataFrame]:
        """Frames of whole students, in the order of their ids. Rows within a frame are in no order."""
        student = pl.col("student")
        for low, high in zip(["", *self._cuts], [*self._cuts, None], strict=True):
            in_part = student >= low if high is None else (student >= low) & (student < high)
            yield pl.concat([run.filter(in_part) for run in self._runs], how="diagonal").select(columns).collect()
