"""What is asked, and when. The questions follow from the platform's size alone, so every seed meets the same ones."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ktflow.datasets.simulator.platform import Platform

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

TOPIC_SIZE = 4  # consecutive concepts that are related
SECOND_CONCEPT_SHARE = 0.2
GUESS, SLIP = 0.08, 0.04
DAY = 86_400.0
RUN_LENGTH = 6  # mean answers on a concept before moving on
RUNS_A_SESSION = 2.5
LENGTH_SPREAD = 0.8  # of the logarithm of a history's length
MOVES = {-2: 0.05, -1: 0.1, 0: 0.1, 1: 0.6, 2: 0.15}  # step through the concepts from run to run: its chance


@dataclass(frozen=True)
class Curriculum:
    """Questions are sorted by main concept, and within it from the most to the least often asked."""

    first_question: Integers  # [concepts + 1]
    main_concept: Integers  # [questions], as are the rest
    second_concept: Integers  # the main one again, where a question has only one
    popularity: Floats  # sums to 1 within a concept
    difficulty: Floats
    discrimination: Floats
    log_seconds: Floats  # usual time to answer

    @property
    def concepts(self) -> int:
        return len(self.first_question) - 1

    def draw_questions(self, concept: Integers, rng: np.random.Generator) -> Integers:
        drawn = np.searchsorted(np.cumsum(self.popularity), concept + rng.random(len(concept)))
        return np.clip(drawn, self.first_question[concept], self.first_question[concept + 1] - 1)

    def chance(self, question: Integers, skill: Floats) -> Floats:
        """The four-parameter item response curve."""
        logit = self.discrimination[question] * (skill - self.difficulty[question])
        return GUESS + (1 - GUESS - SLIP) / (1 + np.exp(-logit))

    def concept_names(self) -> pl.Series:
        return pl.Series([f"topic{c // TOPIC_SIZE + 1:02}-skill{c % TOPIC_SIZE + 1}" for c in range(self.concepts)])

    def question_tags(self) -> pl.Series:
        names = self.concept_names()
        main, second = names.gather(self.main_concept), names.gather(self.second_concept)
        return main.zip_with(main == second, main + "|" + second)


def build_curriculum(platform: Platform) -> Curriculum:
    rng = np.random.default_rng([platform.questions, platform.concepts])
    questions, concepts = platform.questions, platform.concepts
    shares = rng.dirichlet(np.full(concepts, 4.0))
    sizes = 1 + rng.multinomial(questions - concepts, shares)
    first_question = np.concatenate([[0], np.cumsum(sizes)])
    main = np.repeat(np.arange(concepts), sizes)
    related = np.minimum(main // TOPIC_SIZE * TOPIC_SIZE + rng.integers(TOPIC_SIZE, size=questions), concepts - 1)
    rank = np.arange(questions) - first_question[main]
    weight = (rank + 4.0) ** -1.6  # a power law: most questions are rarely asked
    difficulty = rng.normal(-0.3, 0.5, concepts)[main] + rng.normal(0, 0.8, questions)
    return Curriculum(
        first_question=first_question,
        main_concept=main,
        second_concept=np.where(rng.random(questions) < SECOND_CONCEPT_SHARE, related, main),
        popularity=weight / np.bincount(main, weight)[main],
        difficulty=difficulty,
        discrimination=rng.lognormal(0, 0.25, questions),
        log_seconds=3.0 + 0.15 * difficulty + rng.normal(0, 0.2, questions),
    )


@dataclass(frozen=True)
class Practice:
    lengths: Integers  # [students]
    first_row: Integers  # [students]
    question: Integers  # [rows], student by student
    pause: Floats  # [rows], seconds before the question is shown


def plan_practice(curriculum: Curriculum, students: int, mean_length: int, rng: np.random.Generator) -> Practice:
    spread = rng.lognormal(-(LENGTH_SPREAD**2) / 2, LENGTH_SPREAD, students)
    lengths = np.clip(np.rint(mean_length * spread), 3, 15 * mean_length).astype(np.int64)
    first_row = np.cumsum(lengths) - lengths
    rows = int(lengths.sum())

    new_run = rng.random(rows) < 1 / RUN_LENGTH
    move = new_run * rng.choice(list(MOVES), size=rows, p=list(MOVES.values()))
    move[first_row] = rng.integers(curriculum.concepts, size=students)
    question = curriculum.draw_questions(np.cumsum(move) % curriculum.concepts, rng)

    new_session = new_run & (rng.random(rows) < 1 / RUNS_A_SESSION)
    pause = np.where(new_session, DAY * rng.lognormal(0.5, 1.0, rows), 1 + rng.exponential(4, rows))
    pause[first_row] = rng.uniform(0, 60 * DAY, students)
    return Practice(lengths, first_row, question, pause)
