"""ProgSnap2's main table of programming events. Events that were not graded have no outcome, and are dropped."""

from collections.abc import Sequence
from dataclasses import replace

from ktflow.tasks.ingest.formats.generic import USUAL
from ktflow.tasks.ingest.layout import Column, Found, Layout, Named, named


def _student(header: Sequence[Column], /) -> Found | None:
    # In a platform's own log, which has a student too, `subject_id` is a school subject.
    return USUAL["student"](header) or Named("student", ("SubjectID",))(header)


def _time(header: Sequence[Column], /) -> Found | None:
    return Named("time", ("ServerTimestamp", "ClientTimestamp"))(header) or USUAL["time"](header)


_MAIN_TABLE = Layout(
    "main table",
    signature=(),
    fields={**USUAL, "student": _student, **named("question", "ProblemID"), "time": _time},
    outcomes=("EventType", "Score"),
    ignored=("*EventID", "CodeState*", "ToolInstances", "ExecutionID", "*Timezone", "ClientTimestamp"),
)

LAYOUTS = tuple(
    replace(_MAIN_TABLE, signature=("SubjectID", "ProblemID", name))
    for name in ("EventType", "CodeStateID", "ServerTimestamp", "Order")
)
