"""Runs the service until it is stopped, in one process or under uvicorn's process manager."""

import gc
import os
import signal
import socket
import sys
import threading
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from uvicorn.supervisors import Multiprocess

from ktflow.errors import UserError
from ktflow.service.access import TOKEN_VARIABLE, require_token_beyond_loopback
from ktflow.system.processes import Worker, end_with_parent

DRAIN_SECONDS = 30  # for the requests in hand, after SIGTERM
KEEP_ALIVE_SECONDS = 75  # above a proxy's usual 60, so that it is the one to close an idle connection
HUNG_SECONDS = 120  # of silence, after which a worker is replaced. It is silent while it imports torch
SWITCH_SECONDS = 0.0005  # between threads. At Python's default of 5 ms, a long request would starve the short ones


@dataclass
class Service:
    """Makes the app. The process manager copies it to each worker, and itself stays without torch."""

    workspace: Path
    model: str
    with_store: bool
    capacity: int
    token: str
    manager: int

    def __call__(self) -> Any:
        from ktflow.service.startup import start_app  # noqa: PLC0415

        if os.getpid() != self.manager:
            end_with_parent(self.manager, signal.SIGTERM)
        app, champion = start_app(self.workspace, self.model, self.with_store, self.token, self.capacity)
        self.version = str(champion.current.version)
        gc.freeze()  # otherwise a full collection walks all of torch's objects, and stalls a request
        sys.setswitchinterval(SWITCH_SECONDS)
        threading.Thread(target=champion.follow, daemon=True).start()
        return app

    def trial(self) -> str:
        self.manager = os.getpid()
        self()
        return self.version


def serve(workspace: Path, model: str, host: str, port: int, workers: int, with_store: bool, capacity: int) -> None:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    require_token_beyond_loopback(host, token)
    service = Service(workspace, model, with_store, capacity, token, os.getpid())
    config = uvicorn.Config(
        service if workers > 1 else service(),
        factory=workers > 1,
        workers=workers,
        access_log=False,  # it would quote whatever a caller put in the address
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        timeout_worker_healthcheck=HUNG_SECONDS,
    )
    if workers > 1:
        with closing(Worker({})) as trial:  # a mistake shows once, and the store is made once
            service.version = trial.call(service.trial)
    listener = _listen(host, port)
    address = f"[{host}]" if ":" in host else host
    print(f"Serving {service.version} at http://{address}:{listener.getsockname()[1]}", flush=True)
    if workers == 1:
        return uvicorn.Server(config).run([listener])
    with TemporaryDirectory(prefix="ktflow-metrics-") as counts:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = counts
        Multiprocess(config, [listener]).run()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host.") from None
    # Inherited by each connection. Without it, a response's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
