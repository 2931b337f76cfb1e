"""What a log's own rows say about how it was exported. A model keeps this, so that it reads requests alike."""

from dataclasses import dataclass, field
from typing import Literal

INSTANT = 1.0  # seconds: nobody reads and answers a question sooner


@dataclass(frozen=True)
class Conventions:
    """The defaults take every row at its word. They serve for a model that was saved without conventions."""

    # Which times tell two events apart. In a log kept in minutes or days, only those that have seconds do.
    exact_times: Literal["all", "with seconds", "none"] = "none"
    instant: float = INSTANT  # more, where rounding to whole seconds puts the rows of one instant a second apart
    # Whether answers that share a time or an order id are in order. "By the file" looks at each such group.
    ties: Literal["ordered", "by the file", "unknown"] = "ordered"
    merges_repeats: bool = False  # the same answer again within an instant is a copy
    compares_columns: bool = False  # but only if its other columns are the same too
    repeat_seconds: float | None = None  # a copy may also come within this time, however the times were rounded
    repeats_in_runs: bool = False  # a student's rows of one time may all come again, in the same order
    answer_id: str | None = None  # a column whose value is the same in an answer's copies, and in no other row
    tries_look_like_copies: bool = False  # real tries come within `repeat_seconds` too
    id_an_answer: bool = True  # each order id, and each row of a named bundle, is an answer of its own
    row_a_concept: bool = False  # without questions, rows of one instant or order id are one answer
    concept_pairs: list[list[str]] = field(default_factory=list)  # without questions: neighbours that are one answer
    concept_separator: str = "|"
    whole_ids: list[str] = field(default_factory=list)  # the fields in which 12.0 is 12
    time_is_duration: bool = False  # a column named `time` holds the time taken
