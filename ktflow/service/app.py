"""The service's routes."""

import json
import logging
import warnings
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from importlib import metadata
from typing import Any

import anyio
import polars as pl
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.responses import HTMLResponse

from ktflow.errors import UserError
from ktflow.interactions.json_columns import cell_text, json_column
from ktflow.interactions.limits import CAPACITY
from ktflow.interactions.store import AnswerStore
from ktflow.kt_models.tracer.recommend import ShortListWarning, shortfall
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.service import schemas
from ktflow.service.access import RequireToken
from ktflow.service.champion import Champion
from ktflow.service.erasure import forget_students
from ktflow.service.examples import example_requests
from ktflow.service.histories import as_frame, as_selection, store_answers, stored_history
from ktflow.service.load import Admission, BusyError, Threads, busy_response
from ktflow.service.metrics import Measure, Metrics
from ktflow.system.databases import DatabaseError
from ktflow.tasks.report.drawing import render_page

SHOWN_ERRORS = 10

logger = logging.getLogger("uvicorn.error")


def create_app(
    champion: Champion, token: str = "", store: AnswerStore | None = None, capacity: int = CAPACITY
) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        if store:
            store.close()

    app = FastAPI(
        lifespan=lifespan,
        title="ktflow",
        version=metadata.version("ktflow"),
        docs_url=None,  # it would load its scripts from the internet
        redoc_url=None,
        max_body_size=schemas.MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers={
            RequestValidationError: _invalid,
            UserError: _invalid,
            BusyError: _busy,
            DatabaseError: _busy,
        },
    )
    warnings.simplefilter("ignore", ShortListWarning)  # the answer has a `note` instead
    threads, metrics = Threads(), Metrics()

    def count_questions(rows: Sequence[Mapping[str, Any]], tracer: Tracer) -> None:
        metrics.count_questions([str(cell_text("question", row["question"])) for row in rows], tracer.usual_concepts)

    async def answer(
        key: str, request: schemas.HistoryRequest, ask: Callable[[Tracer, pl.DataFrame], pl.DataFrame]
    ) -> Any:
        version, tracer = champion.current
        sent, stored = [*(request.history or ()), *getattr(request, "candidates", ())], pl.DataFrame()
        if request.history is None:
            if store is None:
                raise UserError("This service has no store, so send a `history`. Or start it with --store.")
            stored = await anyio.to_thread.run_sync(stored_history, store, request.student, tracer)

        def work() -> list[dict[str, Any]]:
            found = ask(tracer, stored if request.history is None else as_frame(request.history, tracer))
            count_questions(sent, tracer)
            return found.to_dicts()

        return {key: await threads.run(work, len(sent) + len(stored)), "model_version": version.number}

    @app.post("/predict")
    async def predict(request: schemas.PredictRequest) -> schemas.PredictResponse:
        """The chance that the student answers each candidate correctly, if it is asked next."""

        def ask(tracer: Tracer, history: pl.DataFrame) -> pl.DataFrame:
            candidates = as_frame(request.candidates, tracer)
            p = tracer.predict(history, candidates)["p"]
            return pl.DataFrame({"question": candidates.get_column("question", default=[]), "p": p})

        return await answer("predictions", request, ask)

    @app.post("/mastery")
    async def mastery(request: schemas.MasteryRequest) -> schemas.MasteryResponse:
        """For each concept, the chance of a right answer when the student next comes to it."""
        return await answer("mastery", request, lambda tracer, history: tracer.mastery(history, request.at))

    @app.post("/recommend")
    async def recommend(request: schemas.RecommendRequest) -> schemas.RecommendResponse:
        """Questions near the target chance of success, on the concepts that need work."""

        def ask(tracer: Tracer, history: pl.DataFrame) -> pl.DataFrame:
            among, exclude = as_selection(request.among, tracer), as_selection(request.exclude, tracer)
            return tracer.recommend(history, request.count, request.target, among, exclude, request.at)

        found = await answer("recommendations", request, ask)
        return found | {"note": shortfall(request.count) if len(found["recommendations"]) < request.count else None}

    if store:

        @app.post("/answers")
        def answers(request: schemas.AnswersRequest) -> schemas.AnswersResponse:
            """Stores answers, all or none. Once it has answered, they are on disk. Sending one again is harmless."""
            stored = store_answers(store, request.answers, tracer := champion.current.tracer)
            count_questions(request.answers, tracer)
            return {"stored": stored, "forgotten": len(request.answers) - stored}

    @app.post("/forget")
    def forget(request: schemas.ForgetRequest, response: Response) -> schemas.ForgetResponse:
        """Says what `kt forget` would erase, and does it if `yes` is true. After a 202, the next run finishes it."""
        students = json_column("student", request.students).to_list()
        report, erased = forget_students(champion.workspace, store, students, request.yes)
        response.status_code = 202 if request.yes and not erased else 200
        return {"erased": erased, "report": report.splitlines()}

    @app.get("/health")
    async def health() -> schemas.Health:
        """Which version answers. `stale` means that it still does, but that the registry cannot be read."""
        version = champion.current.version
        return {
            "status": "ok" if champion.problem is None else "stale",
            "model_version": version.number,
            "model": version.model,
            "simulated": version.simulated,
        }

    @app.get("/metrics", include_in_schema=False)
    def prometheus() -> Response:
        metrics.version.set(champion.current.version.number)
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @app.get("/examples", include_in_schema=False)
    def examples() -> dict[str, Any]:
        return example_requests(champion.current.tracer, with_store=bool(store))

    @app.get("/", include_in_schema=False)
    @app.get("/docs", include_in_schema=False)
    def page() -> HTMLResponse:
        return HTMLResponse(render_page("ktflow.service", "page.html", needs_token=bool(token)))

    app.add_middleware(Admission, capacity=capacity)  # the last one added meets a request first
    if token:
        app.add_middleware(RequireToken, token=token)
    app.add_middleware(Measure, metrics=metrics, routes={getattr(route, "path", "") for route in app.routes})
    return app


async def _invalid(request: Request, error: Exception) -> Response:
    """FastAPI's own handler echoes the input, which can be huge, or a NaN that JSON cannot hold."""
    if isinstance(error, RequestValidationError):
        found = [{key: item[key] for key in ("loc", "msg", "type")} for item in error.errors()[:SHOWN_ERRORS]]
    else:
        found = [{"loc": ["body"], "msg": str(error), "type": "value_error"}]
    return Response(json.dumps({"detail": found}), 422, media_type="application/json")


async def _busy(request: Request, error: Exception) -> Response:
    if isinstance(error, BusyError):
        return busy_response()
    logger.error("%s", error)
    return busy_response("The store does not answer.")
