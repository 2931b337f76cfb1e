"""The order in which students usually take up concepts."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

FILE = "concept_order.json"
SUCCESSORS = 10  # kept for each concept
LEAST_STUDENTS = 3  # who must have taken a step for it to count as usual


@dataclass(frozen=True)
class ConceptOrder:
    early: list[str] = field(default_factory=list)  # those that students start with come first
    # A concept, one that students took up next, and the share of its students who did.
    steps: list[tuple[str, str, float]] = field(default_factory=list)

    @cached_property
    def step_table(self) -> pl.DataFrame:
        return pl.DataFrame(self.steps, {"before": pl.String, "after": pl.String, "share": pl.Float64}, orient="row")

    def save(self, folder: Path) -> None:
        (folder / FILE).write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> "ConceptOrder":
        """A model of format 1 has none."""
        return cls(**json.loads((folder / FILE).read_text())) if (folder / FILE).exists() else cls()


def fit_concept_order(table: pl.DataFrame) -> ConceptOrder:
    pairs = table.select("student", "position", concept="concepts").explode("concept").drop_nulls()
    firsts = pairs.group_by("student", "concept").agg(pl.min("position"))
    firsts = firsts.select("student", "concept", turn=pl.col("position").rank("dense").over("student").cast(pl.Int64))
    # Whole numbers, so that the sum does not depend on its order.
    starts = firsts.group_by("concept").agg(weight=(10**9 // pl.col("turn") ** 2).sum())
    before = firsts.select("student", before="concept", turn=pl.col("turn") + 1, met=pl.len().over("concept"))
    steps = (
        before.join(firsts, on=["student", "turn"])
        .group_by("before", after="concept")
        .agg(students=pl.len(), share=pl.len() / pl.first("met"))
        .filter(pl.col("students") >= LEAST_STUDENTS)
        .sort("before", -pl.col("share"), "after")
        .filter(pl.int_range(pl.len()).over("before") < SUCCESSORS)
    )
    early = starts.sort(-pl.col("weight"), "concept")["concept"].to_list()
    return ConceptOrder(early, steps.select("before", "after", pl.col("share").round(4)).rows())
