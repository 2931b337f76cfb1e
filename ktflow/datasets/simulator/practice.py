"""Who is asked what, and after how long a break: sessions of practice runs, each on one concept."""

from dataclasses import dataclass

import numpy as np

from ktflow.datasets.simulator.curriculum import Curriculum, Floats, Integers

DAY = 86_400.0
RUN_LENGTH = 6  # mean answers on a concept before moving on
RUNS_A_SESSION = 2.5
LENGTH_SPREAD = 0.8  # of the logarithm of a history's length
MOVES = {-2: 0.05, -1: 0.1, 0: 0.1, 1: 0.6, 2: 0.15}  # step through the concepts from run to run: its chance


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

    move = np.where(new_run := rng.random(rows) < 1 / RUN_LENGTH, _draw_moves(rows, rng), 0)
    move[first_row] = rng.integers(curriculum.concepts, size=students)
    question = curriculum.draw_questions(np.cumsum(move) % curriculum.concepts, rng)

    new_session = new_run & (rng.random(rows) < 1 / RUNS_A_SESSION)
    pause = np.where(new_session, DAY * rng.lognormal(0.5, 1.0, rows), 1 + rng.exponential(4, rows))
    pause[first_row] = rng.uniform(0, 60 * DAY, students)
    return Practice(lengths, first_row, question, pause)


def _draw_moves(count: int, rng: np.random.Generator) -> Integers:
    return rng.choice(list(MOVES), size=count, p=list(MOVES.values()))
