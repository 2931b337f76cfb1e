"""Prometheus metrics, and a line of log for each request. Neither holds anything that a caller sent."""

import logging
import os
import time
from collections.abc import Collection

import prometheus_client as prometheus
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # where several processes keep their counts
SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

logger = logging.getLogger("uvicorn.error")


class Metrics:
    def __init__(self) -> None:
        self._registry = own = prometheus.CollectorRegistry()
        self.requests = prometheus.Counter("ktflow_requests", "Requests", ["route", "status"], registry=own)
        self.seconds = prometheus.Histogram(
            "ktflow_request_seconds", "Latency", ["route"], registry=own, buckets=SECONDS
        )
        self.questions = prometheus.Counter(
            "ktflow_questions", "Questions sent, and whether the model knows them", ["known"], registry=own
        )
        self.version = prometheus.Gauge(
            "ktflow_model_version", "In service", registry=own, multiprocess_mode="mostrecent"
        )

    def count_questions(self, questions: list[str], known: Collection[str]) -> None:
        found = sum(question in known for question in questions)
        self.questions.labels("true").inc(found)
        self.questions.labels("false").inc(len(questions) - found)

    def text(self) -> bytes:
        if SHARED_FOLDER not in os.environ:
            return prometheus.generate_latest(self._registry)
        MultiProcessCollector(of_all := prometheus.CollectorRegistry())
        return prometheus.generate_latest(of_all)


class Measure:
    """Middleware. A path that is no route counts as `other`: it could hold an id, and has no bound."""

    def __init__(self, app: ASGIApp, metrics: Metrics, routes: Collection[str]) -> None:
        self.app, self.metrics, self.routes = app, metrics, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def watched(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, watched)
        finally:
            route, seconds = scope["path"] if scope["path"] in self.routes else "other", time.perf_counter() - start
            self.metrics.requests.labels(route, status).inc()
            self.metrics.seconds.labels(route).observe(seconds)
            if route not in ("/health", "/metrics"):
                logger.info("%s %d %.0f ms", route, status, 1000 * seconds)
