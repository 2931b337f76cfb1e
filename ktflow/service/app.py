"""The service's routes, and who may call them: anyone on this machine, or anyone who has the token."""

import ipaddress
import json
import secrets
import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib import metadata
from typing import Any

import anyio
import polars as pl
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.responses import HTMLResponse, JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ktflow.errors import UserError
from ktflow.interactions.cells import split_on_bars
from ktflow.interactions.frames import ANSWER_FIELDS
from ktflow.interactions.json_columns import json_column
from ktflow.kt_models.tracer.recommend import ShortListWarning, shortfall
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.service import schemas
from ktflow.service.champion import Champion
from ktflow.service.examples import example_requests
from ktflow.tasks.report.drawing import render_page

CONCURRENT_PREDICTIONS = 4  # enough that a long history does not hold up short ones; few enough to bound memory
QUICK_ROWS = 500  # a prediction up to this size is made at once: handing it to a thread would cost a tenth more
SHOWN_ERRORS = 10
TOKEN_VARIABLE = "KT_TOKEN"
OPEN_PATHS = ("/", "/docs", "/health", "/openapi.json")  # they hold nothing of the log


def create_app(champion: Champion, token: str = "") -> FastAPI:
    app = FastAPI(
        title="ktflow",
        version=metadata.version("ktflow"),
        docs_url=None,  # it would load its scripts from the internet
        redoc_url=None,
        max_body_size=schemas.MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers={RequestValidationError: _invalid, UserError: _invalid},
    )
    warnings.simplefilter("ignore", ShortListWarning)  # the answer has a `note` instead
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
            candidates = _frame(request.candidates, tracer)
            p = tracer.predict(_frame(request.history, tracer), candidates)["p"]
            return pl.DataFrame({"question": candidates.get_column("question", default=[]), "p": p})

        return await answer("predictions", ask, len(request.history) + len(request.candidates) <= QUICK_ROWS)

    @app.post("/mastery")
    async def mastery(request: schemas.MasteryRequest) -> schemas.MasteryResponse:
        """For each concept, the chance of a right answer when the student next comes to it."""
        return await answer("mastery", lambda tracer: tracer.mastery(_frame(request.history, tracer), request.at))

    @app.post("/recommend")
    async def recommend(request: schemas.RecommendRequest) -> schemas.RecommendResponse:
        """Questions near the target chance of success, on the concepts that need work."""

        def ask(tracer: Tracer) -> pl.DataFrame:
            among, exclude = _selection(request.among, tracer), _selection(request.exclude, tracer)
            history = _frame(request.history, tracer)
            return tracer.recommend(history, request.count, request.target, among, exclude, request.at)

        found = await answer("recommendations", ask)
        return found | {"note": shortfall(request.count) if len(found["recommendations"]) < request.count else None}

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

    @app.get("/examples", include_in_schema=False)
    def examples() -> dict[str, Any]:
        return example_requests(champion.current.tracer)

    @app.get("/", include_in_schema=False)
    @app.get("/docs", include_in_schema=False)
    def page() -> HTMLResponse:
        return HTMLResponse(render_page("ktflow.service", "page.html", needs_token=bool(token)))

    return app


def _frame(rows: Sequence[Mapping[str, Any]], tracer: Tracer) -> pl.DataFrame:
    """Only the columns that the model can use, so a request's other keys cost nothing."""
    names = set().union(*rows) & {*ANSWER_FIELDS, "concept", *tracer.reading.extras} - {"student"}
    frame = pl.DataFrame([json_column(name, [row.get(name) for row in rows]) for name in names])
    cells = {str(cell) for name in ("concepts", "concept") for cell in frame.get_column(name, default=[]) if cell}
    if len({concept for cell in cells for concept in split_on_bars(cell)}) > schemas.MAX_CONCEPTS_MET:
        raise UserError(f"A request may name at most {schemas.MAX_CONCEPTS_MET:,} different concepts.")
    return frame


def _selection(items: Sequence[Any] | None, tracer: Tracer) -> pl.DataFrame | None:
    if items is None:
        return None
    rows = [item if isinstance(item, dict) else {"question": item} for item in items]
    return _frame([{"concepts": [row["concept"]]} if "concept" in row else row for row in rows], tracer)


async def _invalid(request: Request, error: Exception) -> Response:
    """FastAPI's own handler echoes the input, which can be huge, or a NaN that JSON cannot hold."""
    if isinstance(error, RequestValidationError):
        found = [{key: item[key] for key in ("loc", "msg", "type")} for item in error.errors()[:SHOWN_ERRORS]]
    else:
        found = [{"loc": ["body"], "msg": str(error), "type": "value_error"}]
    return Response(json.dumps({"detail": found}), 422, media_type="application/json")


def require_token_beyond_loopback(host: str, token: str) -> None:
    try:
        loopback = host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        loopback = False
    if not loopback and not token:
        raise UserError(
            f"Other machines could reach --host {host!r}, so it needs a token. Set {TOKEN_VARIABLE} to a long random "
            "secret, which callers send as `Authorization: Bearer ...`."
        )


class RequireToken:
    """Middleware rather than a dependency, so that a stranger's request is refused before its body is read."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app = app
        self.token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self.app
        if scope["type"] == "http" and scope["path"] not in OPEN_PATHS:
            scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not secrets.compare_digest(given, self.token):
                detail = {"detail": "Send the service's token as `Authorization: Bearer ...`."}
                respond = JSONResponse(detail, 401, {"WWW-Authenticate": "Bearer"})
        await respond(scope, receive, send)
