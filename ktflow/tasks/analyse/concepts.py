"""The table of concepts, and their learning curves."""

import numpy as np
import polars as pl

from ktflow.kt_models.base.scores import logit
from ktflow.tasks.analyse.ability import Rasch
from ktflow.tasks.analyse.answers import Answers
from ktflow.tasks.analyse.flags import Z, flag_columns, with_interval
from ktflow.tasks.analyse.learning import OPPORTUNITIES, fit_learning

# A rate needs this many students who reached that opportunity.
LEAST_STUDENTS, LEAST_OPPORTUNITIES = 20, 3
SHOWN_STUDENTS = 10  # at a point of a curve
SLOW = 0.03  # logits an opportunity: from 50% to 57% in ten
FURTHEST = 2 * OPPORTUNITIES  # that a line is extended to

FIGURES = ("learning_rate", "learning_rate_low", "learning_rate_high", "first_chance", "practice_needed")
CURVES = {"concept": pl.String, "opportunity": pl.Int64, "students": pl.Int64} | dict.fromkeys(
    ("observed", "adjusted", "low", "high", "fitted"), pl.Float64
)


def describe_concepts(answers: Answers, rasch: Rasch, mastered: float) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The table, and the curves. `mastered` is the chance of success that practice is to reach."""
    if answers.concepts.is_empty():
        texts = dict.fromkeys(("concept", "flags", "reasons"), pl.String)
        return pl.DataFrame(schema=texts | dict.fromkeys(FIGURES, pl.Float64)), pl.DataFrame(schema=CURVES)
    fit = fit_learning(answers, rasch)
    stayed = fit.students[:, LEAST_OPPORTUNITIES - 1]
    enough, first = stayed >= LEAST_STUDENTS, fit.chance(fit.level)
    known = (fit.students[:, 0] >= LEAST_STUDENTS) & (first >= mastered)
    flat = enough & ~known & (fit.rate + Z * fit.rate_error < SLOW)
    gap = logit(np.clip(mastered, 1e-6, 1 - 1e-6)) / fit.flattening - fit.level
    needed = np.ceil(gap.clip(0) / fit.rate.clip(1e-9))
    reached = known | (enough & (fit.rate > Z * fit.rate_error) & (needed <= FURTHEST))
    found = {
        "no_learning": dict.fromkeys(np.flatnonzero(flat), "Students do no better with practice."),
        "known_already": {
            row: f"The chance of a right answer is {first[row]:.0%} from the start." for row in np.flatnonzero(known)
        },
        "too_little_data": {
            row: f"Students who answered it {LEAST_OPPORTUNITIES} times: {stayed[row]}. A rate needs {LEAST_STUDENTS}."
            for row in np.flatnonzero(~enough)
        },
    }
    table = {
        "concept": answers.concepts,
        **with_interval("learning_rate", np.where(enough, fit.rate, np.nan), fit.rate_error),
        **flag_columns(len(first), found),
        "first_chance": np.where(fit.students[:, 0] >= SHOWN_STUDENTS, first, np.nan),
        "practice_needed": np.where(reached, needed, np.nan),
    }
    concept, opportunity = shown = np.nonzero(fit.students >= SHOWN_STUDENTS)
    line = fit.level[concept] + fit.rate[concept] * opportunity
    point, margin = line + fit.deviation[shown], Z * fit.deviation_error[shown]
    columns = [answers.concepts.gather(concept), opportunity + 1, fit.students[shown]]
    columns += [fit.right[shown] / fit.students[shown], *map(fit.chance, (point, point - margin, point + margin, line))]
    return pl.DataFrame(table).fill_nan(None), pl.DataFrame(dict(zip(CURVES, columns, strict=True)), CURVES)
