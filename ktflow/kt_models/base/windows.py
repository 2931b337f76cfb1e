"""Which rows go into each batch: histories of similar length together, so that little is padding."""

from dataclasses import dataclass

import numpy as np

from ktflow.kt_models.base.batch import Batch, gather_batch
from ktflow.kt_models.base.sequences import Array, Sequences


@dataclass(frozen=True)
class Windows:
    """The plan of one batch. See `gather_batch`."""

    sequences: Sequences
    starts: Array
    lengths: Array
    skipped: Array

    @property
    def rows(self) -> int:
        return int(self.lengths.sum())

    def share(self, rank: int, processes: int) -> tuple["Windows", float]:
        """One process's windows, and the weight of their mean loss that makes the processes' average the batch's."""
        own = slice(rank, None, processes)
        weight = processes * int(self.lengths[own].sum()) / self.rows
        own = own if weight else slice(1)  # a process that is left without a window must still take part in the step
        return Windows(self.sequences, self.starts[own], self.lengths[own], self.skipped[own]), weight

    def gather(self) -> Batch:
        return gather_batch(self.sequences, self.starts, self.lengths, self.skipped)


def whole_histories(sequences: Sequences, rows_a_batch: int) -> list[Windows]:
    """Every row once, with all of its history."""
    starts, lengths = sequences.offsets[:-1], np.diff(sequences.offsets)
    groups = _pack(np.argsort(lengths, kind="stable"), lengths, rows_a_batch)
    return [Windows(sequences, starts[chosen], lengths[chosen], np.zeros_like(chosen)) for chosen in groups]


def shuffled_windows(sequences: Sequences, rows_a_batch: int, window: int, rng: np.random.Generator) -> list[Windows]:
    """Every row once, in random order. Histories longer than `window` are cut, at other places each time."""
    totals = np.diff(sequences.offsets)
    shift = np.where(totals > window, rng.integers(window, size=len(totals)), 0)
    counts = -(-(totals + shift) // window)
    student = np.repeat(np.arange(len(totals)), counts)
    begin = (np.arange(len(student)) - (np.cumsum(counts) - counts)[student]) * window - shift[student]
    skipped = np.maximum(begin, 0)
    lengths = np.minimum(begin + window, totals[student]) - skipped
    starts = sequences.offsets[student] + skipped

    jittered = lengths * rng.uniform(0.9, 1.1, len(lengths))  # so that batches differ between epochs
    groups = _pack(np.argsort(jittered), lengths, rows_a_batch)
    shuffled = (groups[index] for index in rng.permutation(len(groups)))
    return [Windows(sequences, starts[chosen], lengths[chosen], skipped[chosen]) for chosen in shuffled]


def _pack(order: Array, lengths: Array, rows_a_batch: int) -> list[Array]:
    """Cuts `order` into runs that hold about `rows_a_batch` rows each, padding included."""
    cuts, size, longest = [], 0, 0
    for index, length in enumerate(lengths[order].tolist()):
        size, longest = size + 1, max(longest, length)
        if size > 1 and size * longest > rows_a_batch:
            cuts.append(index)
            size, longest = 1, length
    return np.split(order, cuts) if len(order) else []
