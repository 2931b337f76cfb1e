"""Simulated logs, with the true mastery behind them."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
from tqdm import tqdm

from ktflow.datasets.simulator.curriculum import Curriculum, build_curriculum, plan_practice
from ktflow.datasets.simulator.ednet import write_as_ednet
from ktflow.datasets.simulator.learners import Learners
from ktflow.datasets.simulator.platform import Platform
from ktflow.errors import UserError
from ktflow.system.frames import check_output, write_parts

BLOCK_CELLS = 1_000_000  # rows, or pairs of student and concept, held at a time
FIRST_DAY = datetime(2024, 9, 2, tzinfo=UTC)
DEVICES = ("desktop", "phone", "tablet")
DEFAULT_PLATFORM = Platform()


def write_simulated_log(
    out: Path,
    students: int,
    seed: int = 0,
    mastery_out: Path | None = None,
    platform: Platform = DEFAULT_PLATFORM,
    as_ednet: bool = False,
) -> int:
    """Returns the number of interactions written. They are made a block of students at a time."""
    if mastery_out and mastery_out.resolve().is_relative_to(out.resolve()):
        raise UserError(f"The log and the true mastery would both be written to {out}. Give them different names.")
    for file in filter(None, (None if as_ednet else out, mastery_out)):
        check_output(file)
    lengths = []

    def blocks() -> Iterator[Block]:
        with tqdm(total=students, unit=" students", delay=2, leave=False, disable=None) as progress:
            for block in simulated_blocks(students, seed, platform):
                yield block
                lengths.append(len(block.log))
                progress.update(len(block.students))

    logs = (block.log for block in blocks())
    if as_ednet:
        write_as_ednet(logs, build_curriculum(platform), out)
    else:
        write_parts(logs, out)
    if mastery_out:  # the same seed gives the same students again
        write_parts((block.mastery() for block in simulated_blocks(students, seed, platform)), mastery_out)
    return sum(lengths)


class Block:
    def __init__(self, curriculum: Curriculum, numbers: range, seed: int, mean_length: int) -> None:
        rng = np.random.default_rng([seed, numbers.start])
        practice = plan_practice(curriculum, len(numbers), mean_length, rng)
        self.students = pl.Series([f"simulated-{seed}-{number}" for number in numbers])
        self.learners = Learners(curriculum, len(numbers), rng)
        observed = self.learners.work_through(practice)
        rows = len(practice.question)
        milliseconds = (1000 * (FIRST_DAY.timestamp() + observed["seconds"])).astype(np.int64)
        self.log = pl.DataFrame(
            {
                "student": self.students.gather(np.repeat(np.arange(len(numbers)), practice.lengths)),
                "question": "q" + pl.Series(practice.question).cast(pl.String),
                "concepts": curriculum.question_tags().gather(practice.question),
                "correct": observed["correct"].astype(np.int8),
                "time": pl.Series(milliseconds).cast(pl.Datetime("ms")),
                "hint_count": observed["hint_count"].astype(np.int8),
                "response_time": observed["response_time"],
                # The last three are pure noise, for screening to reject.
                "scroll_depth": rng.random(rows).round(2),
                "device": pl.Series(DEVICES).gather(rng.integers(len(DEVICES), size=rows)),
                "request_id": "r" + pl.Series(rng.integers(10**12, size=rows)).cast(pl.String),
            }
        )

    def mastery(self) -> pl.DataFrame:
        concepts = self.learners.curriculum.concept_names().to_frame("concept")
        pairs = self.students.to_frame("student").join(concepts, how="cross", maintain_order="left_right")
        return pairs.with_columns(mastery=self.learners.mastery().ravel().round(4))


def simulated_blocks(students: int, seed: int, platform: Platform) -> Iterator[Block]:
    if students < 1 or seed < 0:
        raise UserError(f"Cannot simulate {students} students with seed {seed}. Give at least 1 and at least 0.")
    curriculum = build_curriculum(platform)
    size = BLOCK_CELLS // max(platform.mean_length, platform.concepts)
    for start in range(0, students, size):
        yield Block(curriculum, range(start, min(start + size, students)), seed, platform.mean_length)
