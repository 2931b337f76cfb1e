"""Looks back from each query over the entries of its group that it may see. All history features go through here."""

from collections.abc import Sequence

import numpy as np

from ktflow.kt_models.base.corpus import Array


class Timeline:
    """Entries are rows, or pairs of a row and a concept. A group is one student's entries on one thing."""

    def __init__(self, group: Array, position: Array, visible: Array) -> None:
        self._order = np.argsort(group, kind="stable")
        base = group[self._order] * (int(position.max()) + 1)
        keys = base + position[self._order]
        index = np.arange(len(group))
        first = np.maximum.accumulate(index * (np.diff(base, prepend=-1) != 0))
        end = index.copy()  # most queries see all that came before them
        limited = np.flatnonzero((visible != position)[self._order])
        end[limited] = np.searchsorted(keys, base[limited] + visible[self._order[limited]])
        self._rank = index - first
        self.count = np.empty_like(first)  # how many entries each query sees
        self.count[self._order] = end - first
        self._latest = np.empty_like(first)  # the last of them, in sorted order; meaningless if there is none
        self._latest[self._order] = end - 1
        self._seen = self.count > 0
        self._latest_entry = self._order[self._latest]

    def last(self, values: Array, default: float = 0.0) -> Array:
        """The value at the latest entry that each query sees."""
        return np.where(self._seen, values[self._latest_entry], default)

    def sums(self, *terms: tuple[Array, float]) -> Array:
        """For each (values, decay): the sum over the entries that each query sees, the kth last weighted by decay^k."""
        values, decays = zip(*terms, strict=True)
        running = _running_sums(np.stack(values, dtype=np.float32).take(self._order, axis=1), decays, self._rank)
        return running.take(self._latest, axis=1) * self._seen


def _running_sums(sums: Array, decays: Sequence[float], rank: Array) -> Array:
    """A scan by doubling. Unlike a difference of cumulative sums, no bit of it depends on a later or foreign entry."""
    weight = np.array(decays, np.float32)[:, None]
    step, longest = 1, int(rank.max())
    while step <= longest:
        carried = sums[:, :-step] * weight
        carried *= rank[step:] >= step
        sums[:, step:] += carried
        weight = np.where(weight > 1e-6, weight * weight, 0)  # spares the processor denormal numbers
        step *= 2
    return sums
