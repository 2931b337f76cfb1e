"""Sums and shifts within groups of a student's rows."""

import numpy as np

from ktflow.interactions.neighbours import runs


class Block:
    """Groups each student's rows by a key. Arrays that come in and go out are in the table's order."""

    def __init__(self, student: np.ndarray, key: np.ndarray) -> None:
        self.order = np.lexsort((key, student))
        self.continues = np.append(False, (np.diff(student[self.order]) == 0) & (np.diff(key[self.order]) == 0))
        self._run, self._back = runs(self.continues), np.argsort(self.order)

    def so_far(self, values: np.ndarray) -> np.ndarray:
        """The sum up to each row, with it."""
        sums = np.cumsum(values[self.order])
        return (sums - (sums - values[self.order])[~self.continues][self._run])[self._back]

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._run, values[self.order])[self._run][self._back]

    def shifted(self, values: np.ndarray, steps: int) -> np.ndarray:
        """The value that many rows earlier in the block, or later if negative. 0 beyond its ends."""
        return (np.roll(values[self.order], steps) * (np.roll(self._run, steps) == self._run))[self._back]
