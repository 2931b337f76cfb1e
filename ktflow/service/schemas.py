"""The bodies of requests and responses. Rows are TypedDicts, which validate several times faster than models."""

from datetime import datetime
from typing import Annotated, Literal, NotRequired, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    FailFast,
    Field,
    FiniteFloat,
    Strict,
    StrictBool,
    StrictInt,
    model_validator,
    with_config,
)
from typing_extensions import TypedDict

from ktflow.interactions.json_columns import cell_text
from ktflow.interactions.limits import HISTORY, RECOMMENDATIONS

MAX_BODY_BYTES = 32 * 2**20
MAX_HISTORY = HISTORY
MAX_CANDIDATES = 10_000
MAX_POSTED = 10_000  # answers to store, or students to forget
MAX_CONCEPTS = 100  # of one question
MAX_CONCEPTS_MET = 10_000  # distinct ones in a history
MAX_SELECTION = 100_000  # questions or concepts in `among` or `exclude`

Number = StrictInt | Annotated[FiniteFloat, Strict()]
Id = Annotated[str, Field(min_length=1, max_length=4096)] | Number
Cell = Annotated[str, Field(max_length=65536)] | StrictBool | Number | None
Concepts = Annotated[list[Id | None], Field(max_length=MAX_CONCEPTS)] | Id | Literal[""] | None


@with_config(ConfigDict(extra="allow"))
class Candidate(TypedDict, extra_items=Cell):  # type: ignore[call-arg]
    """A question to predict. It may also carry the model's context columns."""

    question: Id
    concepts: NotRequired[Concepts]
    time: NotRequired[Cell]


class Interaction(Candidate):
    """An answer. It may also carry `order`, `bundle`, and the model's context and outcome columns."""

    correct: Id | StrictBool


class HistoryRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    history: Annotated[list[Interaction] | None, Field(max_length=MAX_HISTORY, fail_fast=True)] = None
    student: Id | None = Field(None, description="In place of a history, where the service has a store.")

    @model_validator(mode="after")
    def _one_student(self) -> Self:
        if (self.history is None) == (self.student is None):
            raise ValueError("give either `history` or `student`")
        given = {
            self.student,
            *(row.get("student") for row in (*(self.history or ()), *getattr(self, "candidates", ()))),
        }
        if len({cell_text("student", student) for student in given} - {None, ""}) > 1:
            raise ValueError("these rows name more than one student; send a request for each")
        return self


class PredictRequest(HistoryRequest):
    candidates: Annotated[list[Candidate], FailFast(), Field(max_length=MAX_CANDIDATES)]


class MasteryRequest(HistoryRequest):
    at: Id | None = Field(None, description="As of this date or time. By default, as of the last answer.")


@with_config(ConfigDict(extra="forbid"))
class Question(TypedDict):
    question: Id
    concepts: NotRequired[Concepts]


@with_config(ConfigDict(extra="forbid"))
class Concept(TypedDict):
    """All the questions of a concept."""

    concept: Id


Selection = Annotated[list[Id | Question | Concept], Field(max_length=MAX_SELECTION, fail_fast=True)] | None


class RecommendRequest(MasteryRequest):
    count: int = Field(5, ge=1, le=RECOMMENDATIONS)
    target: float = Field(0.7, gt=0, lt=1, description="The chance of success to aim for.")
    among: Selection = Field(None, description="Keep to these questions or concepts.")
    exclude: Selection = Field(None, description="Leave these out.")


class Answer(Candidate):
    """It needs an `id` or a `time`, and may carry `bundle` and the log's other columns."""

    student: Id
    correct: Id | StrictBool
    id: NotRequired[Id | None]


class AnswersRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    answers: Annotated[list[Answer], FailFast(), Field(max_length=MAX_POSTED)]


class ForgetRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    students: Annotated[list[Id], FailFast(), Field(min_length=1, max_length=MAX_POSTED)]
    yes: StrictBool = Field(False, description="Erase them. This cannot be undone.")


class AnswersResponse(TypedDict):
    stored: int
    forgotten: int  # answers that were not stored, as their students have been forgotten


class ForgetResponse(TypedDict):
    erased: bool
    report: list[str]


class Prediction(TypedDict):
    question: str
    p: float


class Mastery(TypedDict):
    concept: str
    mastery: float
    attempts: int
    low: float
    high: float
    status: Literal["not_started", "learning", "mastered", "fading"]
    last_practised: datetime | None  # UTC


class Recommendation(TypedDict):
    question: str
    concept: str | None
    mastery: float | None
    p: float
    reason: str


class PredictResponse(TypedDict):
    predictions: list[Prediction]
    model_version: int


class MasteryResponse(TypedDict):
    mastery: list[Mastery]
    model_version: int


class RecommendResponse(TypedDict):
    recommendations: list[Recommendation]
    note: str | None  # why there are fewer than were asked for
    model_version: int


class Health(TypedDict):
    status: Literal["ok", "stale"]  # stale: still answering, but the registry or its champion cannot be read
    model_version: int
    model: str
    simulated: bool
