"""The service's routes: JSON in, one call to the champion's Tracer, JSON out."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from importlib import metadata
from typing import Any

import anyio
import polars as pl
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from ktflow.cli.service import schemas
from ktflow.cli.service.access import RequireToken
from ktflow.cli.service.champion import Champion
from ktflow.errors import UserError
from ktflow.features.vocabulary import JOINER
from ktflow.tracer.tracer import Tracer

CONCURRENT_PREDICTIONS = 4  # enough that a long history does not hold up short ones; few enough to bound memory
QUICK_ROWS = 500  # a prediction up to this size is made at once: handing it to a thread would cost a tenth more
SHOWN_ERRORS = 10
EPOCH, MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
KNOWN_TYPES: dict[str, pl.DataType] = {
    "question": pl.String(),
    "correct": pl.Int8(),
    "position": pl.Int64(),
}


def create_app(champion: Champion, token: str = "") -> FastAPI:
    app = FastAPI(
        title="ktflow",
        version=metadata.version("ktflow"),
        redoc_url=None,
        max_body_size=schemas.MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers={RequestValidationError: _invalid, UserError: _invalid},
    )
    if token:
        app.add_middleware(RequireToken, token=token)
    workers = anyio.CapacityLimiter(CONCURRENT_PREDICTIONS)

    async def answer(key: str, ask: Callable[[Tracer], pl.DataFrame], quick: bool = False) -> Any:
        served = champion.current
        found = ask(served.tracer) if quick else await anyio.to_thread.run_sync(ask, served.tracer, limiter=workers)
        return {key: found.to_dicts(), "model_version": served.version.number}

    @app.post("/predict")
    async def predict(request: schemas.PredictRequest) -> schemas.PredictResponse:
        """The chance that the student answers each candidate correctly, if it is asked next."""

        def ask(tracer: Tracer) -> pl.DataFrame:
            candidates = _frame(request.candidates, tracer, required=["question"])
            return tracer.predict(_frame(request.history, tracer), candidates)[["question", "p"]]

        return await answer("predictions", ask, len(request.history) + len(request.candidates) <= QUICK_ROWS)

    @app.post("/mastery")
    async def mastery(request: schemas.HistoryRequest) -> schemas.MasteryResponse:
        """For each concept, the chance that the student now answers its typical questions correctly."""
        return await answer("mastery", lambda tracer: tracer.mastery(_frame(request.history, tracer)))

    @app.post("/recommend")
    async def recommend(request: schemas.RecommendRequest) -> schemas.RecommendResponse:
        """Questions near the target chance of success, on the student's weakest concepts."""
        return await answer(
            "recommendations",
            lambda tracer: tracer.recommend(_frame(request.history, tracer), request.count, request.target),
        )

    @app.get("/health")
    async def health() -> schemas.Health:
        version = champion.current.version
        return {
            "status": "ok" if champion.problem is None else "stale",
            "model_version": version.number,
            "model": version.model,
            "simulated": version.simulated,
        }

    return app


def _frame(
    rows: Sequence[Mapping[str, Any]], tracer: Tracer, required: Sequence[str] = ("question", "correct")
) -> pl.DataFrame:
    """Only the columns that the model can use, so a request's other keys cost nothing."""
    given = set(required).union(*rows)
    names = [name for name in (*KNOWN_TYPES, "concepts", "time", "bundle", *tracer.columns) if name in given]
    return pl.DataFrame([_series(name, [row.get(name) for row in rows]) for name in names])


def _series(name: str, values: list[Any]) -> pl.Series:
    if name == "concepts":  # several times faster than building it from lists
        return pl.Series(name, [JOINER.join(names) if names else None for names in values], pl.String).str.split(JOINER)
    if name == "time":
        return pl.Series(name, [time and _epoch_milliseconds(time) for time in values], pl.Int64).cast(
            pl.Datetime("ms")
        )
    return pl.Series(name, values, KNOWN_TYPES.get(name), strict=False)


def _epoch_milliseconds(time: datetime) -> int:
    return (time - (EPOCH if time.tzinfo else EPOCH.replace(tzinfo=None))) // MILLISECOND


async def _invalid(request: Request, error: Exception) -> Response:
    """FastAPI's own handler echoes the input, which can be huge, or a NaN that JSON cannot hold."""
    if isinstance(error, RequestValidationError):
        found = [{key: item[key] for key in ("loc", "msg", "type")} for item in error.errors()[:SHOWN_ERRORS]]
    else:
        found = [{"loc": ["body"], "msg": str(error), "type": "value_error"}]
    return Response(json.dumps({"detail": found}), 422, media_type="application/json")
