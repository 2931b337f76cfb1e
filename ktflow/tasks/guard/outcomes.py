"""Are the new answers' outcomes constant, or the wrong way round?"""

import numpy as np
import polars as pl

from ktflow.kt_models.base.scores import logit
from ktflow.tasks.guard.change import MIN_ANSWERS, Change

EXCEPTIONS = 0.01  # of a batch that still counts as constant
EXPECTED_EXCEPTIONS = 15  # without which so many equal outcomes are no surprise
FEW_STUDENTS = 3  # one student may give up, or know it all
MIN_CLUSTERS = 5


def constant(change: Change) -> str | None:
    for name, rows in change.batches():
        for outcome, word in ((1, "right"), (0, "wrong")):
            others, expected = (rows["correct"] != outcome).sum(), np.abs(outcome - rows["expected"].to_numpy()).sum()
            if (
                others <= EXCEPTIONS * len(rows)
                and expected >= EXPECTED_EXCEPTIONS + 5 * others
                and rows["student"].n_unique() >= FEW_STUDENTS
            ):
                return (
                    f"The outcomes are constant: {len(rows) - others:,} of the {len(rows):,} {name} are {word}, "
                    f"where about {len(rows) - expected:,.0f} were expected to be."
                )
    return None


def inverted(change: Change) -> str | None:
    """A harder unit lowers every chance. Only an inversion turns their order round."""
    for name, rows in change.batches():
        for chance in ("question_rate", "expected"):
            found, error = slope(rows, chance)
            errors = 2.5 if rows is change.new else 3.5  # with many days, chance alone would single one out
            if found < -max(0.3, errors * error, 5 * error - 1):
                return (
                    f"The outcomes look inverted: of the {len(rows):,} {name}, those that were likely to be right are "
                    "wrong more often than the others."
                )
    return None


def slope(rows: pl.DataFrame, chance: str, outcome: str = "correct") -> tuple[float, float]:
    """How the outcomes' logit follows that of a chance: about 1 as usual, 0 if unrelated and -1 if inverted.

    The standard error allows for answers of one student, or to one question, being alike.
    """
    rows = rows.drop_nulls(chance)
    if len(rows) < MIN_ANSWERS or rows["question"].n_unique() < MIN_CLUSTERS:
        return 1.0, np.inf
    x, y = logit(rows[chance].to_numpy().clip(0.02, 0.98)), rows[outcome].to_numpy()
    x, y = x - x.mean(), y - y.mean()
    if x.std() < 1e-3 or not y.any():
        return 1.0, np.inf
    terms = x * (y - x * (x @ y) / (x @ x))
    sums = [np.bincount(rows[name].rank("dense").to_numpy(), terms) for name in ("student", "question")]
    scale = (x @ x) * y.var()
    return float(x @ y / scale), float(max(np.sqrt(scale), *map(np.linalg.norm, sums)) / scale)
