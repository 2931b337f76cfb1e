"""The bodies of requests and responses. Rows are TypedDicts, which validate several times faster than models."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, BaseModel, ConfigDict, FailFast, Field, FiniteFloat, Strict, with_config
from typing_extensions import TypedDict

MAX_BODY_BYTES = 32 * 2**20
MAX_HISTORY = 100_000
MAX_CANDIDATES = 10_000
MAX_CONCEPTS = 100  # of one question
MAX_CONCEPTS_MET = 10_000  # distinct ones in a history
MAX_RECOMMENDATIONS = 100

Id = Annotated[str, Field(min_length=1, max_length=4096)]
Whole = Annotated[int, Strict(), Field(ge=-(2**63), lt=2**63)]
Cell = Annotated[str, Field(max_length=65536)] | Annotated[bool, Strict()] | Whole | FiniteFloat | None


@with_config(ConfigDict(extra="allow"))
class Candidate(TypedDict, extra_items=Cell):  # type: ignore[call-arg]
    """A question to predict. It may also carry the model's context columns."""

    question: Id | Whole
    concepts: NotRequired[Annotated[list[Id | Whole], Field(max_length=MAX_CONCEPTS)] | Id | Whole | None]
    time: NotRequired[Cell]


class Interaction(Candidate):
    """An answer. It may also carry `order`, `bundle`, and the model's context and outcome columns."""

    correct: Id | Annotated[bool, Strict()] | Whole | FiniteFloat


def _one_student(rows: list[Any]) -> list[Any]:
    if len({row.get("student") for row in rows} - {None}) > 1:
        raise ValueError("these rows name more than one student; send a request for each")
    return rows


class HistoryRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    history: Annotated[list[Interaction], FailFast(), Field(max_length=MAX_HISTORY), AfterValidator(_one_student)]


class PredictRequest(HistoryRequest):
    candidates: Annotated[list[Candidate], FailFast(), Field(max_length=MAX_CANDIDATES), AfterValidator(_one_student)]


class RecommendRequest(HistoryRequest):
    count: int = Field(5, ge=1, le=MAX_RECOMMENDATIONS)
    target: float = Field(0.7, gt=0, lt=1, description="The chance of success to aim for.")


class Prediction(TypedDict):
    question: str
    p: float


class Mastery(TypedDict):
    concept: str
    mastery: float
    attempts: int


class Recommendation(TypedDict):
    question: str
    concept: str | None
    mastery: float | None
    p: float


class PredictResponse(TypedDict):
    predictions: list[Prediction]
    model_version: int


class MasteryResponse(TypedDict):
    mastery: list[Mastery]
    model_version: int


class RecommendResponse(TypedDict):
    recommendations: list[Recommendation]
    model_version: int


class Health(TypedDict):
    status: Literal["ok", "stale"]  # stale: still answering, but the registry or its champion cannot be read
    model_version: int
    model: str
    simulated: bool
