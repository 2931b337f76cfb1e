"""Bounds the work that a process takes on. Beyond that, it says so at once rather than queueing."""

from collections.abc import Callable
from typing import TypeVar

import anyio
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

LONG_ROWS = 2000  # a request with more has a thread apart from the short ones
LONG_CAPACITY = 4
RETRY_SECONDS = 1
Result = TypeVar("Result")


class BusyError(Exception):
    pass


def busy_response(detail: str = "The service is at its capacity.") -> JSONResponse:
    return JSONResponse({"detail": f"{detail} Try again shortly."}, 503, {"Retry-After": str(RETRY_SECONDS)})


class Admission:
    """Middleware, so that a request beyond capacity is refused before its body is kept. A GET is cheap, and gets in."""

    def __init__(self, app: ASGIApp, capacity: int) -> None:
        self.app, self.room = app, capacity

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self.app(scope, receive, send)
        if not self.room:
            while (await receive()).get("more_body"):  # or a caller who is still sending would miss the answer
                pass
            return await busy_response()(scope, receive, send)
        self.room -= 1
        try:
            await self.app(scope, receive, send)
        finally:
            self.room += 1


class Threads:
    """One for short predictions and one for long ones: in Python, more would only take turns."""

    def __init__(self) -> None:
        self._short, self._long, self._long_ones = anyio.CapacityLimiter(1), anyio.CapacityLimiter(1), 0

    async def run(self, work: Callable[[], Result], rows: int) -> Result:
        if rows <= LONG_ROWS:
            return await anyio.to_thread.run_sync(work, limiter=self._short)
        if self._long_ones >= LONG_CAPACITY:
            raise BusyError
        self._long_ones += 1
        try:
            return await anyio.to_thread.run_sync(work, limiter=self._long)
        finally:
            self._long_ones -= 1
