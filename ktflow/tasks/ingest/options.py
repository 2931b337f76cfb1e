"""What a user can say about a log. Light to import, so that checking it is quick."""

import io
import math
from dataclasses import dataclass, field
from typing import Literal, get_args

from ktflow.tasks.ingest.formats import format_names

FIELDS = ("student", "question", "concepts", "correct", "order", "time", "bundle", "split")

DateOrder = Literal["day-first", "month-first"]
TimeMarks = Literal["asking", "answering"]


def setting(name: str, value: str = "") -> str:
    """Names an option for a message, in both the places where it can be set."""
    flag = f"--{name.replace('_', '-')} {value}".strip()
    return f"{flag} (data.{name} in params.yaml)"


@dataclass(frozen=True)
class LogOptions:
    format: str | None = None  # by default, recognised from the header
    map: dict[str, str] = field(default_factory=dict)  # field -> column
    questions: str | None = None  # path of a table with a row a question
    pass_mark: float | None = None  # the least score that is correct
    context: list[str] = field(default_factory=list)  # columns known before the answer
    ignore: list[str] = field(default_factory=list)
    dates: DateOrder | None = None
    time_marks: TimeMarks | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        choices = {"format": format_names(), "dates": get_args(DateOrder), "time_marks": get_args(TimeMarks)}
        for name, allowed in choices.items():
            if getattr(self, name) not in (None, *allowed):
                raise ValueError(f"{setting(name)} is {getattr(self, name)!r}, but must be one of {', '.join(allowed)}")
        for name in self.map:
            if name not in FIELDS:
                raise ValueError(f"{setting('map')} names the field {name!r}, but the fields are {', '.join(FIELDS)}")
        if self.pass_mark is not None and not math.isfinite(self.pass_mark):
            raise ValueError(f"{setting('pass_mark')} is {self.pass_mark}, but must be a finite number")
        try:
            io.TextIOWrapper(io.BytesIO(), encoding=self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{setting('encoding')} is {self.encoding!r}, which is no known encoding") from None
