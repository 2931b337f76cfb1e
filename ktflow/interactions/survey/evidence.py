"""Tests a column against the answers: does it describe a student, or tell of later answers?"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from ktflow.interactions.neighbours import Neighbours, anywhere_in_run, runs
from ktflow.interactions.survey.blocks import Block
from ktflow.interactions.survey.quiz_ids import QuizIds
from ktflow.interactions.survey.statistics import beyond, codes, orthonormal, pearson
from ktflow.interactions.table import JOINER

MIN_ROWS = 200  # to test a column against the answers
NEARBY = 5  # answers before and after a row that are looked at one by one
LEVELS = 20  # that a quantity is cut into
# The share of a column's variance, beyond what is known by then, that later answers may explain. An honest measure of
# ability is explained by them too, but never so well.
MAX_EXPLAINED, MAX_EXPLAINED_OF_CONTEXT = 0.6, 0.95
# For a column that is constant over several answers: its partial correlation with the next one, and that in errors.
MAX_CORRELATION, MAX_ERRORS = 0.05, 4.5


class Evidence:
    """A sample of the table, with what is known at each row and what only later."""

    def __init__(self, table: pl.DataFrame, share: float) -> None:
        """`share` is the sample's share of the log."""
        self.table, self.share = table, share
        self.student = runs(Neighbours(table).student)
        self.correct = table["correct"].to_numpy().astype(np.float64)
        self._regressors: dict[bool, tuple[np.ndarray, np.ndarray]] = {}

    def describes_student(self, name: str) -> bool:
        """Constant for nearly every student, where it is not just the column's usual value."""
        code = codes(self.table[name])
        present = self.table[name].is_not_null().to_numpy()
        student, code = self.student[present], code[present]
        rows, changes = np.bincount(student), np.append(False, (np.diff(code) != 0) & (np.diff(student) == 0))
        if len(np.unique(code)) < 2:
            return False
        telling = (rows > 1) & (np.bincount(student, code != np.bincount(code).argmax()) > 0)
        is_category = self.table[name].dtype == pl.String
        constant = np.bincount(student, changes) <= is_category * (rows >= 50)  # a long history may change its class
        return bool(telling.sum() >= (1 if is_category else 3) and constant[telling].mean() >= 0.8)

    def sums_up_student(self, name: str) -> bool:
        """For a column that `describes_student`: whether it is a figure such as an average, and so no group."""
        values = self.table[name]
        if values.dtype == pl.String:
            return False
        if (values % 1 != 0).any():
            return True
        right, count = (self._blocks["student"].total(rows) for rows in (self.correct, np.ones(len(values))))
        return values.n_unique() > 5 and any(
            abs(pearson(self._quantity(name), total)) > 0.8 for total in (right, right / count, count)
        )

    def leak(self, name: str) -> str | None:
        """Why an outcome column tells of later answers, if it does."""
        if len(self.table) < MIN_ROWS or self.table[name].n_unique() < 2:
            return None
        if self._follows_question(name) > 0.9 * np.sqrt(self.share):
            return "it sums up all answers to its question"
        level, code, present = self._levels(name), codes(self.table[name]), self.table[name].is_not_null().to_numpy()
        counted = [present] if present.all() else [present, np.ones_like(present)]  # a blank may be a gap, or a value
        for span, block in self._blocks.items():
            constant = span != "day" and any(_constant_in_runs(code, block, rows) for rows in counted)
            if constant and self._predicts(level, block):
                over = "several answers in a row" if span == "student" else f"a student's answers on a {span}"
                return f"it is constant over {over}, and tells the later ones better than the earlier ones can"
        for key in self._quiz_ids.with_a_figure_in(name):
            if self._predicts(level, Block(self.student, codes(self.table[key]))):
                return f"it is constant over a student's answers with one {key!r}, and tells the later ones"
        if self._explained(self._quantity(name), own_answer_is_later=False) > MAX_EXPLAINED or self._heads_a_run(name):
            return "it is made from later answers"
        return None

    def context_leak(self, name: str) -> str | None:
        """Why a column cannot have been known before its answer, if it cannot."""
        if len(self.table) < MIN_ROWS or self.table[name].n_unique() < 2:
            return None
        residual = beyond(self.correct, np.column_stack([np.ones(len(self.table)), self._question_rate]))
        if pearson(self._effect(self._levels(name), residual, self.student), residual) > 0.7:
            return "it gives its own answer away"
        if self._follows_question(name) > 0.999:
            return "it sums up all answers to its question"
        if self._explained(self._quantity(name), own_answer_is_later=True) > MAX_EXPLAINED_OF_CONTEXT:
            return "it is made from this answer and later ones"
        return None

    @cached_property
    def _question(self) -> np.ndarray:
        return codes(self.table["question"])

    @cached_property
    def _question_rate(self) -> np.ndarray:
        """Of other students, less the overall rate."""
        centred, own = self.correct - self.correct.mean(), self._blocks["question"]
        total, count = (np.bincount(self._question, values)[self._question] for values in (centred, None))
        return (total - own.total(centred)) / (count - own.total(np.ones_like(centred)) + 5)

    @cached_property
    def _blocks(self) -> dict[str, Block]:
        keys = {
            "student": np.zeros(len(self.table)),
            "concept": codes(self.table["concepts"].list.join(JOINER)),
            "question": self._question,
        }
        if "time" in self.table:
            keys["day"] = codes(self.table["time"].dt.date())
        return {span: Block(self.student, key) for span, key in keys.items()}

    @cached_property
    def _quiz_ids(self) -> QuizIds:
        return QuizIds(self.table)

    def _heads_a_run(self, name: str) -> bool:
        """Merged cells leave a quiz's total on its first row, and the quiz's other rows blank."""
        present = self.table[name].is_not_null().to_numpy()
        if not MIN_ROWS / 2 <= present.sum() <= 0.6 * len(present):
            return False
        run = Block(self.student, np.cumsum(present))
        right, count = run.total(self.correct)[present], run.total(np.ones(len(present)))[present]
        correct = self.correct[present]
        # A run's length is taken as known: where a column is filled on misses alone, it tells later answers itself.
        known = np.column_stack([self._bases(False)[0][present], count, 1 / count, correct / count])
        column = self.table[name].filter(present)
        if column.dtype == pl.String:
            values = self._effect(codes(column), right / count - self.correct.mean(), self.student[present])
        else:
            values = column.to_numpy()
        before = beyond(values, known)
        after = beyond(values, np.column_stack([known, right, right / count]))
        return bool(before.var() > 0.02 * values.var() and after.var() < (1 - MAX_EXPLAINED) * before.var())

    def _known(self, own_answer_is_later: bool) -> Iterator[np.ndarray]:
        correct, ones, history = self.correct, np.ones(len(self.table)), self._blocks["student"]
        yield from (ones, self._question_rate)
        yield from (history.shifted(correct - 0.5, steps) for steps in range(own_answer_is_later, NEARBY + 1))
        for block in self._blocks.values():
            right = block.so_far(correct) - own_answer_is_later * correct
            count = block.so_far(ones) - own_answer_is_later
            surplus = right - count * correct.mean()
            yield from (count, block.total(ones), right, surplus / np.maximum(count, 1), surplus / (count + 5))

    def _bases(self, own_answer_is_later: bool) -> tuple[np.ndarray, np.ndarray]:
        """Orthonormal columns for what is known at each row, and for that with the later answers."""
        if own_answer_is_later not in self._regressors:
            correct, ones = self.correct, np.ones(len(self.table))
            known = list(self._known(own_answer_is_later))
            later = [self._blocks["student"].shifted(correct - 0.5, -steps) for steps in range(NEARBY + 1)]
            for block in self._blocks.values():
                right, count = block.total(correct), block.total(ones)
                rest, left = right - block.so_far(correct), count - block.so_far(ones)
                later += [right, right / count, (rest - left * correct.mean()) / np.maximum(left, 1)]
                later.append((right - correct - (count - 1) * correct.mean()) / np.maximum(count - 1, 1))
            before, after = (orthonormal(np.array(columns).T) for columns in (known, known + later))
            self._regressors[own_answer_is_later] = before, after
        return self._regressors[own_answer_is_later]

    def _explained(self, values: np.ndarray, own_answer_is_later: bool) -> float:
        values = values - values.mean()
        before, after = (values @ values - np.sum((values @ basis) ** 2) for basis in self._bases(own_answer_is_later))
        return float(1 - after / before) if before > 0.02 * (values @ values) else 0.0

    def _predicts(self, level: np.ndarray, block: Block) -> bool:
        """Whether the column foretells the block's next answer, beyond all that is known without it."""
        later = block.order[block.continues]
        row = block.order[np.roll(block.continues, -1)]
        retry = self._question[row] == self._question[later]
        known = [self._bases(False)[0][row], self._question_rate[later], retry, retry * self.correct[row]]
        basis = orthonormal(np.column_stack(known))
        residual = self.correct[later] - basis @ (self.correct[later] @ basis)
        effect = self._effect(level[row], residual, self.student[row])
        correlation = pearson(effect - basis @ (effect @ basis), residual)
        return correlation > max(MAX_CORRELATION, MAX_ERRORS / np.sqrt(len(row)))

    def _follows_question(self, name: str) -> float:
        """For a quantity that is constant over each question, its correlation with the question's success."""
        values, question = self.table[name], self._question
        constant = self.table.select(pl.struct("question", name).n_unique()).item() == question.max() + 1
        if values.dtype == pl.String or not constant or question.max() < LEVELS:
            return 0.0
        rate = (np.bincount(question, self.correct) / np.bincount(question))[question]
        return abs(pearson(self._quantity(name), rate))

    def _levels(self, name: str) -> np.ndarray:
        code = codes(self.table[name])
        if self.table[name].dtype == pl.String or code.max() < LEVELS:
            return code
        return codes(self.table[name].rank("min") * LEVELS // (len(code) + 1))

    def _quantity(self, name: str) -> np.ndarray:
        """A category becomes its effect on the next answer."""
        values = self.table[name]
        if values.dtype != pl.String:
            return values.fill_null(strategy="mean").to_numpy()
        following = self._blocks["student"].shifted(self.correct - self.correct.mean(), -1)
        level = codes(values)
        rows, students = np.bincount(level), np.bincount(np.unique(level * len(level) + self.student) // len(level))
        return (np.bincount(level, following) / rows * ((rows >= 30) & (students >= 3)))[level]

    @staticmethod
    def _effect(level: np.ndarray, values: np.ndarray, student: np.ndarray) -> np.ndarray:
        """The mean of `values` at each row's level, among the other half of the students."""
        cell = 2 * level + student % 2
        size = 2 * (level.max() + 1)
        return (np.bincount(cell, values, size) / (np.bincount(cell, minlength=size) + 10))[cell ^ 1]


def _constant_in_runs(code: np.ndarray, block: Block, counted: np.ndarray) -> bool:
    """Apart from its usual value, such as 0 hints, the column's values seldom stand alone, as a quiz's last answer may.

    Only a `counted` row between two such rows can show that.
    """
    code, counted = code[block.order], counted[block.order]
    repeats = block.continues & (code == np.roll(code, 1))
    usual = np.bincount(code, counted).argmax()
    starts = ~repeats & (code != usual) & anywhere_in_run(block.continues, block.continues)
    starts &= counted & np.roll(counted, 1) & np.roll(counted, -1)
    return bool(starts.sum() >= LEVELS and np.roll(repeats, -1)[starts].mean() > 2 / 3)
