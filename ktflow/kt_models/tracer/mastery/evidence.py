"""What a student's answers so far say about a concept.

No input to mastery falls when a right answer on the concept is added, and none rises when a wrong one is.
"""

from dataclasses import dataclass

import numpy as np

from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.features.featurizer import Featurizer
from ktflow.kt_models.features.rows import Rows
from ktflow.kt_models.features.statistics import difficulty_features

NEW_VISIT, BREAK = 5, 8 * 3600  # a visit to a concept ends after more answers on others, or more seconds, than this
DECAY = 0.5  # of recent right answers at each wrong one, and the other way round
ABILITY_PRIOR = 25.0  # answers
ABILITY_HALVED = 10.0  # by so many recent answers on the concept that speak against it


@dataclass(frozen=True)
class Evidence:
    """Each array has an entry for each query."""

    inputs: Array  # [queries, 9] see `Record`
    ability: Array  # the last input as it would be had the student never tried the concept
    attempts: Array
    right: Array
    runs: Array  # [queries, 2] recent right answers, and recent wrong ones
    ago: Array  # answers since the last on the concept; meaningless without attempts
    practised: Array  # the time of that answer in seconds, as are the next two; NaN if unknown
    last_right: Array
    now: Array  # the student's last answer on any concept


class Record:
    """Running sums over histories. An entry is a row and one of its concepts, in order of student, concept and row.

    The inputs are sums of how surprising the right answers were, and the wrong ones: of all and of the recent ones,
    and the same for the first answers of visits. The last is ability: the mean residual on other concepts.
    """

    def __init__(self, featurizer: Featurizer, rows: Rows, view: Array | None = None) -> None:
        view = np.zeros(len(rows), np.int64) if view is None else view
        self.rows = rows
        self.expected = difficulty_features(rows, featurizer.statistics, view, featurizer.prior_answers)[1]
        row, column = rows.pairs
        key = rows.concept_keys[rows.concept_set[row], column]
        self._keys = featurizer.vocabulary.concept_count + len(rows.unseen_concepts) + 1  # one more, for any other
        group = rows.student[row] * self._keys + key
        order = np.argsort(group, kind="stable")
        self.row, self.key, self._group = row[order], key[order], group[order]
        self.continues = np.diff(self._group, prepend=-1) == 0
        position, correct = rows.position[self.row], rows.correct[self.row]
        # The answers between an entry and the one before it. Those of its own bundle do not count.
        self.away = np.where(self.continues, rows.visible[self.row] - np.roll(position, 1) - 1, np.inf)
        self.after_break = np.diff(rows.seconds[self.row], prepend=np.nan) > BREAK
        starts_visit = (self.away > NEW_VISIT) | self.after_break

        outcomes = np.column_stack([correct, 1 - correct])
        surprise = outcomes * np.abs(correct - self.expected[self.row])[:, None]
        opening = starts_visit[:, None]
        recent, recent_openings = DECAY ** outcomes[:, ::-1], DECAY ** (outcomes[:, ::-1] * opening)
        sums = [(surprise, 1), (surprise, recent), (surprise * opening, 1), (surprise * opening, recent_openings)]
        self._surprise = np.hstack([_scan(values, self.continues, decay) for values, decay in sums])
        self._counts, self._runs = _scan(outcomes, self.continues), _scan(outcomes, self.continues, recent)

        # Later answers on a concept count less towards ability, so that no one concept decides it.
        weight = np.bincount(self.row, np.where(starts_visit, 1, 1 / self._counts.sum(1))) / np.bincount(self.row)
        residuals = np.column_stack([weight * (rows.correct - self.expected), weight])
        self._overall, self._own = _scan(residuals, rows.position > 0), _scan(residuals[self.row], self.continues)
        self._latest = _latest_times(rows)
        self._last_right = _scan(np.where(outcomes[:, :1], self.row[:, None] + 1, 0), self.continues, outcomes[:, 1:])

    def at(self, row: Array, key: Array) -> Evidence:
        """The evidence on each concept `key` just after each `row`. A row of -1 stands for no answers at all."""
        wanted = np.where(row < 0, -1, self.rows.student[row] * self._keys + key.clip(max=self._keys - 1))
        entry = np.searchsorted(self._group * len(self.rows) + self.row, wanted * len(self.rows) + row, "right") - 1
        tried = (entry >= 0) & (self._group[entry] == wanted)

        def own(sums: Array) -> Array:
            return sums[entry] * tried[:, None]

        residual, weight = (self._overall[row] * (row >= 0)[:, None] - own(self._own)).T
        ability, runs, counts = residual / (weight + ABILITY_PRIOR), own(self._runs), own(self._counts)
        against = np.where(ability > 0, runs[:, 1], runs[:, 0])
        inputs = [np.log1p(own(self._surprise)) * np.tile([1, -1], 4), ability / (1 + against / ABILITY_HALVED)]
        last_right = own(self._last_right)[:, 0].astype(np.int64) - 1
        return Evidence(
            inputs=np.column_stack(inputs),
            ability=ability,
            attempts=counts.sum(1).astype(np.int64),
            right=counts[:, 0],
            runs=runs,
            ago=row - self.row[entry],
            practised=np.where(tried, self.rows.seconds[self.row[entry]], np.nan),
            last_right=np.where(last_right < 0, np.nan, self._latest[last_right]),
            now=self._latest[row],
        )


def _latest_times(rows: Rows) -> Array:
    """Each row's time or, where it has none, the student's last before it."""
    known = ~np.isnan(rows.seconds) | (rows.position == 0)
    return rows.seconds[np.maximum.accumulate(np.where(known, np.arange(len(rows)), 0))].astype(np.float64)


def _scan(values: Array, continues: Array, decay: Array | float = 1) -> Array:
    """`sums[i] = values[i] + decay[i] * sums[i - 1]` wherever entry i `continues` a group, by doubling."""
    sums, carried, step = values.astype(np.float64), continues[:, None] * np.asarray(decay, np.float64), 1
    while carried[step:].any():
        sums[step:] += carried[step:] * sums[:-step]
        carried[step:] *= carried[:-step]
        step *= 2
    return sums
