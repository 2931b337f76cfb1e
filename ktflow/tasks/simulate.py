"""The log that `ingest` reads while data.path is null, in memory. Users call it by this name."""

from dataclasses import dataclass

import polars as pl

from ktflow.datasets.simulator.log import DEFAULT_PLATFORM, simulated_blocks
from ktflow.datasets.simulator.platform import Platform


@dataclass(frozen=True)
class Simulation:
    log: pl.DataFrame
    mastery: pl.DataFrame  # student, concept, mastery: the truth at the student's last answer


def simulate(students: int, seed: int = 0, platform: Platform = DEFAULT_PLATFORM) -> Simulation:
    parts = [(block.log, block.mastery()) for block in simulated_blocks(students, seed, platform)]
    return Simulation(pl.concat(log for log, _ in parts), pl.concat(mastery for _, mastery in parts))
