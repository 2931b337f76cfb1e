"""Compares a table with an earlier one of the same log, a part at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from ktflow.interactions.table import JOINER, read_parts
from ktflow.system.frames import scan_parquet

IS_NEW = "\x00new"


def marked_parts(table: Path, earlier: Path, students: pl.Series | None = None) -> Iterator[pl.DataFrame]:
    """`read_parts`, with IS_NEW on each answer that the earlier table lacks. A corrected answer is a new one."""
    old = scan_parquet(earlier)
    for part in read_parts(table, students):
        own = part["student"].unique(maintain_order=True)
        in_range = pl.col("student").is_between(pl.lit(own[0]), pl.lit(own[-1]))  # lets whole row groups be skipped
        before = old.filter(in_range, pl.col("student").is_in(own.implode()))
        yield part.with_columns(pl.Series(IS_NEW, ~matched(answer_keys(part.lazy()), answer_keys(before))))


def answer_keys(table: pl.LazyFrame, whose: str = "student") -> np.ndarray:
    """A hash of each answer, which holds within one process."""
    time = pl.col("time") if "time" in table.collect_schema() else pl.lit(None, pl.Datetime("ms")).alias("time")
    answer = pl.struct(whose, "question", pl.col("concepts").list.join(JOINER), "correct", time)
    return table.select(answer.hash()).collect(engine="streaming").to_series().to_numpy()


def matched(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether each key is among the others. Each of those serves once, for the first key that it equals."""
    order, others = np.argsort(keys, kind="stable"), np.sort(others)
    ranked, found = keys[order], np.empty(len(keys), bool)
    equal_before = np.arange(len(keys)) - np.searchsorted(ranked, ranked)
    found[order] = equal_before < np.searchsorted(others, ranked, "right") - np.searchsorted(others, ranked)
    return found
