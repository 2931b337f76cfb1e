"""Finds the column that names a quiz, from another that has one figure for each student and quiz."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ktflow.interactions.neighbours import Neighbours, runs
from ktflow.interactions.survey.blocks import Block
from ktflow.interactions.survey.statistics import codes
from ktflow.interactions.table import REQUIRED_COLUMNS

MAX_IDS, ROWS = 40, 3000  # every column is tried against every id, so both are bounded
MIN_CHANGES = 20


class QuizIds:
    def __init__(self, table: pl.DataFrame) -> None:
        self._rows = table.head(ROWS)
        self._student = runs(Neighbours(self._rows).student)
        self._ids: dict[str, tuple[np.ndarray, Block]] = {}
        for values in self._rows.drop(*REQUIRED_COLUMNS, "time", strict=False):
            block = Block(self._student, quiz := codes(values))
            correct = self._rows["correct"].to_numpy()[block.order]
            differs = (correct != np.roll(correct, 1))[block.continues]
            # A quiz has several answers, right and wrong. A column such as points would sort them by outcome.
            if len(differs) > len(quiz) / 4 and differs.mean() > correct.var() and len(self._ids) < MAX_IDS:
                self._ids[values.name] = quiz, block

    def with_a_figure_in(self, name: str) -> Iterator[str]:
        """The ids within which that column is constant for a student, and differs between students."""
        value, present = codes(self._rows[name]), self._rows[name].is_not_null().to_numpy()
        for column, (quiz, block) in self._ids.items():
            order = block.order[present[block.order]]
            student, same_quiz = np.diff(self._student[order]) == 0, np.diff(quiz[order]) == 0
            changes = np.diff(value[order]) != 0
            within, between = changes[student & same_quiz].sum(), changes[student & ~same_quiz].sum()
            if between >= MIN_CHANGES * max(within, 1):
                figures = np.unique(quiz[order] * (value.max() + 1) + value[order])
                if len(figures) > 1.2 * len(np.unique(quiz[order])):
                    yield column
