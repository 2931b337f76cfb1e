"""What `analyse` wrote, as the report's tables take it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from ktflow.registry.groups import read_groups
from ktflow.system.frames import read_written_csv

MOST_ROWS = 20_000  # of a table in the page
TEXTS = ("question", "concept", "concepts", "flags", "reasons")
QUESTION_COLUMNS = (
    *("question", "concepts", "answers", "share_right", "flags", "reasons"),
    *(name + end for name in ("difficulty", "discrimination") for end in ("", "_low", "_high")),
)
# The flags that most need an author come first.
URGENT = ("miskeyed", "changed", "other_concept", "uninformative", "no_learning", "too_hard", "too_easy")


@dataclass(frozen=True)
class Analysis:
    questions: pl.DataFrame
    concepts: pl.DataFrame
    curves: pl.DataFrame
    groups: pl.DataFrame

    @classmethod
    def read(cls, questions: Path, concepts: Path, curves: Path, groups: Path) -> "Analysis | None":
        """None if the pipeline, being of an earlier release, lacks the stage."""
        if not questions.exists():
            return None
        read = partial(read_written_csv, texts=TEXTS)
        return cls(read(questions), read(concepts), read(curves), read_groups(groups))

    def for_page(self) -> dict[str, Any]:
        """By column, which takes far less room than by row."""
        curves = self.curves.group_by("concept").agg(curve=pl.concat_list(pl.exclude("concept")).list.to_array(7))
        concepts = self.concepts.join(curves, "concept", "left", maintain_order="left")
        return {
            "questions": _leading(self.questions.select(QUESTION_COLUMNS)),
            "concepts": _leading(concepts),
        }


def _leading(table: pl.DataFrame) -> dict[str, list[Any]]:
    urgency = pl.col("flags").str.extract(r"^(\w+)").replace_strict(URGENT, range(len(URGENT)), default=None)
    ordered = table.sort(urgency, -pl.col("answers"), nulls_last=True, maintain_order=True)
    return ordered.head(MOST_ROWS).to_dict(as_series=False)
