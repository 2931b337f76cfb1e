"""The table of questions: difficulty, discrimination, and what looks wrong with each."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.base.scores import logit, sigmoid
from ktflow.tasks.analyse.ability import Ability, Rasch
from ktflow.tasks.analyse.answers import Answers
from ktflow.tasks.analyse.changes import Changes, find_changes
from ktflow.tasks.analyse.flags import LEAST_STUDENTS, Reasons, Z, flag_columns, with_interval
from ktflow.tasks.analyse.items import Items
from ktflow.tasks.analyse.tagging import better_concepts

MISKEYED_ODDS = 4.0  # how much better an inverted key must explain the answers than a sound one
LEVEL_ODDS = 20.0  # the most that being unusually hard can add to those odds, as a factor
FLAT = 0.4  # of the usual slope
EASY, HARD = 0.97, 0.1  # chances for an average student
LEAST_IRT_SLOPE = 0.2  # below this, b = difficulty / a means nothing


def describe_questions(answers: Answers, rasch: Rasch) -> pl.DataFrame:
    ability = Ability.estimate(answers, rasch)
    items = Items.fit(answers, rasch, ability)
    curves, own = items.reported, items.own
    judged = items.students >= LEAST_STUDENTS
    miskeyed = judged & items.discriminate & _is_miskeyed(answers, items)
    flat = judged & items.discriminate & ~miskeyed & (own.slope + Z * own.slope_error < FLAT * items.usual_slope)
    changed = _changed(find_changes(answers, ability.at_answer, items))
    flat[list(changed)] = False  # the change explains it
    easy = judged & (curves.level - Z * curves.level_error > logit(np.array(EASY)))
    hard = judged & ~miskeyed & (curves.level + Z * curves.level_error < logit(np.array(HARD)))
    weaker, stronger, average = (sigmoid(own.level + side * own.slope) for side in (-1, 1, 0))

    def contrast(rows: Array, lead: str) -> Reasons:
        return {
            row: f"{lead} {stronger[row]:.0%} of strong students get it right, and {weaker[row]:.0%} of weak ones."
            for row in np.flatnonzero(rows)
        }

    def chance(rows: Array) -> Reasons:
        return {
            row: f"An average student gets it right {average[row]:.0%} of the time." for row in np.flatnonzero(rows)
        }

    found = {
        "miskeyed": contrast(miskeyed, "Check its answer key:"),
        "changed": changed,
        "other_concept": {
            row: f"Its answers follow students' strength on “{answers.concepts[concept]}”, not on its own concept."
            for row, concept in better_concepts(answers, rasch, items.students).items()
        },
        "uninformative": contrast(flat, "It tells little of what a student knows:"),
        "too_hard": chance(hard),
        "too_easy": chance(easy),
    }
    usable = judged & (curves.slope >= LEAST_IRT_SLOPE)
    return pl.DataFrame(
        {
            "question": answers.questions,
            **with_interval("difficulty", -curves.level, curves.level_error),
            **with_interval("discrimination", curves.slope, curves.slope_error),
            **flag_columns(len(judged), found),
            "students": items.students,
            "irt_a": np.where(usable, curves.slope, np.nan),
            "irt_b": np.where(usable, -curves.level / curves.slope.clip(LEAST_IRT_SLOPE), np.nan),
        }
    ).fill_nan(None)


def _is_miskeyed(answers: Answers, items: Items) -> Array:
    """Inverting a question's outcomes negates its level and its slope. Are those likelier than the ones fitted?"""
    own = items.own
    by_slope = -2 * items.usual_slope * own.slope / (items.slope_variance + own.slope_error**2)
    level = own.level[answers.question]
    by_concept = np.bincount(answers.tags.concept, level[answers.tags.row]) / np.bincount(answers.tags.concept)
    usual = np.where(answers.tag_counts, answers.mean_over_concepts(by_concept[answers.tags.concept]), level.mean())
    spread = np.mean((level - usual) ** 2) + own.level_error**2
    usual = np.bincount(answers.question, usual) / np.bincount(answers.question)
    by_level = (-2 * usual * own.level / spread).clip(-np.log(LEVEL_ODDS), np.log(LEVEL_ODDS))
    return (by_slope + by_level > np.log(MISKEYED_ODDS) * items.caution) & (own.slope < 0)


def _changed(changes: Changes) -> Reasons:
    return {
        row: f"It has behaved differently since about {datetime.fromtimestamp(seconds, UTC):%Y-%m-%d}, allowing for "
        f"who answered: {before:.0%} were right before, and {after:.0%} since. Check for an edit to its key or text."
        for row, seconds, before, after in zip(*vars(changes).values(), strict=True)
    }
