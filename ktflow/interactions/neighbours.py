"""How each of the ordered rows relates to the row before it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from ktflow.interactions.conventions import Conventions


class Neighbours:
    """Each array has a value a row. A student's first row is related to nothing."""

    def __init__(self, rows: pl.DataFrame, keys: Sequence[str] = (), conventions: Conventions | None = None) -> None:
        self.rows, self.keys, self._conventions = rows, keys, conventions or Conventions()
        self.student = self._equal("student")

    def same(self, name: str) -> np.ndarray:
        return self.student & self._equal(name)

    def change(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.student, np.diff(values.astype(np.float64), prepend=np.nan), np.nan)

    @cached_property
    def question(self) -> np.ndarray:
        return self.same("question")

    @cached_property
    def bundled(self) -> np.ndarray:
        """The log puts the two rows in one bundle."""
        if "bundle" not in self.rows:
            return np.zeros(len(self.rows), bool)
        return self.same("bundle") & self.rows["bundle"].is_not_null().to_numpy()

    @cached_property
    def correct(self) -> np.ndarray:
        return self.rows["correct"].to_numpy()

    @cached_property
    def placed(self) -> np.ndarray:
        """The row has a value to be sorted by."""
        has_key = [self.rows[key].is_not_null().to_numpy() for key in self.keys]
        return np.logical_or.reduce([np.zeros(len(self.rows), bool), *has_key])

    @cached_property
    def tied(self) -> np.ndarray:
        """Only the file orders the two rows."""
        return np.logical_and.reduce([self.student, *map(self._equal, self.keys)])

    @cached_property
    def microseconds(self) -> np.ndarray:
        if "time" not in self.rows:
            return np.full(len(self.rows), np.nan)
        return self.rows["time"].to_physical().to_numpy().astype(np.float64)

    @cached_property
    def gap(self) -> np.ndarray:
        """Seconds. NaN without a time."""
        return self.change(self.microseconds) / 1e6

    @cached_property
    def one_time(self) -> np.ndarray:
        """The two rows have the same time, or none."""
        return self.student & ~(np.abs(self.gap) > 0)

    @cached_property
    def exact(self) -> np.ndarray:
        if self._conventions.exact_times == "with seconds":
            return self.microseconds % 60e6 > 0
        return ~np.isnan(self.microseconds) & (self._conventions.exact_times == "all")

    @cached_property
    def instant(self) -> np.ndarray:
        """Too close in time for a person to have answered in between."""
        return (np.abs(self.gap) < self._conventions.instant) & (self.exact | np.roll(self.exact, 1))

    def outcome_pairs(self, chosen: np.ndarray) -> np.ndarray:
        """[2, 2] how often, among the chosen rows, each outcome before is followed by each outcome."""
        return np.bincount((2 * np.roll(self.correct, 1) + self.correct)[chosen], minlength=4).reshape(2, 2)

    def _equal(self, name: str) -> np.ndarray:
        values, equal = self.rows[name], np.zeros(len(self.rows), bool)
        equal[1:] = values[1:].eq_missing(values[:-1]).to_numpy()
        return equal


def runs(continues: np.ndarray) -> np.ndarray:
    """Numbers the runs of rows, from 0. A row that `continues` is in the run of the row before it."""
    return np.cumsum(~continues) - 1


def anywhere_in_run(continues: np.ndarray, marked: np.ndarray) -> np.ndarray:
    run = runs(continues)
    return np.bincount(run, marked)[run] > 0
