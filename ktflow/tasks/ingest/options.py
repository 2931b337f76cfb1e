"""What a user can say about a log."""

import io
import math
from dataclasses import asdict, dataclass, field
from typing import Any, get_args

from ktflow.interactions.options import FIELDS, DateOrder, Repeats, Ties, TimeMarks, setting
from ktflow.tasks.ingest.formats import format_names


@dataclass(frozen=True)
class LogOptions:
    format: str | None = None  # by default, recognised from the header
    table: str | None = None  # of a database
    query: str | None = None  # in SQL, in place of a table
    map: dict[str, str] = field(default_factory=dict)  # field -> column
    questions: str | None = None  # path of a table with a row a question
    pass_mark: float | None = None  # the least score that is correct
    context: list[str] = field(default_factory=list)  # columns known before the answer
    outcome: list[str] = field(default_factory=list)  # columns to use as history, whatever their values suggest
    ignore: list[str] = field(default_factory=list)
    dates: DateOrder | None = None
    time_marks: TimeMarks | None = None
    encoding: str | None = None
    # The rest override what the log's own rows would decide.
    ties: Ties | None = None  # the order of rows that share a time
    repeats: Repeats | None = None  # whether the same answer again at once is a copy
    concept_separator: str | None = None
    keep_students: list[str] = field(default_factory=list)  # to learn from, though they look like bots

    def given(self) -> dict[str, Any]:
        """The options that were set."""
        return {name: value for name, value in asdict(self).items() if value not in (None, [], {})}

    def __post_init__(self) -> None:
        choices = {"format": format_names(), "dates": get_args(DateOrder), "time_marks": get_args(TimeMarks)}
        choices |= {"ties": get_args(Ties), "repeats": get_args(Repeats)}
        for name, allowed in choices.items():
            if getattr(self, name) not in (None, *allowed):
                raise ValueError(f"{setting(name)} is {getattr(self, name)!r}, but must be one of {', '.join(allowed)}")
        for name in self.map:
            if name not in FIELDS:
                raise ValueError(f"{setting('map')} names the field {name!r}, but the fields are {', '.join(FIELDS)}")
        if self.pass_mark is not None and not math.isfinite(self.pass_mark):
            raise ValueError(f"{setting('pass_mark')} is {self.pass_mark}, but must be a finite number")
        if self.table and self.query:
            raise ValueError(f"{setting('table')} and {setting('query')} both say what to read. Give one of them")
        if self.concept_separator == "":
            raise ValueError(f"{setting('concept_separator')} is empty. Write | if each cell is one name")
        try:
            io.TextIOWrapper(io.BytesIO(), encoding=self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{setting('encoding')} is {self.encoding!r}, which is no known encoding") from None
