"""A Prefect server on loopback that lasts as long as the command that needs it.

Prefect's own temporary server has no scheduler, and stays for ever if its parent is killed.
"""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import uvicorn
from filelock import FileLock
from prefect import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from ktflow.errors import UserError, without_password
from ktflow.system.processes import collect_garbage_less_often, end_with_parent

START_SECONDS = 300
STOP_SECONDS = 20


@contextmanager
def prefect_api(home: Path | None = None, port: int = 0) -> Iterator[str]:
    """Points Prefect at the user's server or, without one, at a new one. Yields the API's address.

    With a `home` for its database, the new server also has the scheduler and the web interface.
    """
    with ExitStack() as stack:
        if url := get_current_settings().api.url:
            _require_reachable(url)
        else:
            # Prefect's client would send even a request for loopback to the user's HTTP proxy.
            if (direct := os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")) != "*":
                os.environ["no_proxy"] = f"{direct},127.0.0.1".lstrip(",")
            url = stack.enter_context(_own_server(home, port))
            stack.enter_context(temporary_settings({PREFECT_API_URL: url}))
        for sender in (EventsWorker, APILogWorker):  # else the last records would miss the server
            stack.callback(sender.drain_all)
        yield url


def _require_reachable(url: str) -> None:
    # Without retries, which would take a minute to say the same.
    with get_client(sync_client=True) as client:
        error = client.api_healthcheck()
    if isinstance(error, httpx.HTTPError | OSError):
        address = without_password(url)
        raise UserError(
            f"The Prefect server at {address} does not answer ({error}). Start it, or unset PREFECT_API_URL."
        )


@contextmanager
def _own_server(home: Path | None, port: int) -> Iterator[str]:
    try:
        # Bound here and handed over, so that no other program can take the port while the server starts.
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise UserError(f"Cannot listen on port {port} ({error}). Choose another with --port.") from error
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
    database_folder = home or get_current_settings().home
    database_folder.mkdir(parents=True, exist_ok=True)
    environment = {
        **os.environ,
        "PREFECT_HOME": str(database_folder),
        "PREFECT_SERVER_UI_API_URL": url,
        "PREFECT_SERVER_UI_ENABLED": str(home is not None),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": url.removesuffix("/api"),  # or any web page could start runs
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    }
    kind = "full" if home else "light"
    command = [sys.executable, "-P", "-m", __name__, str(listener.fileno()), str(os.getpid()), kind]
    # Two servers that create the database at once collide.
    with tempfile.TemporaryFile() as log, FileLock(database_folder / "ktflow.lock") as starting:
        with listener:
            # A session of its own keeps Ctrl-C from it, so that the flow can still record how it ended.
            server = subprocess.Popen(
                command, env=environment, pass_fds=[listener.fileno()], stdout=log, stderr=log, start_new_session=True
            )
        try:
            if not _answers(url):
                log.seek(0)
                last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise UserError(f"Prefect's server did not start. Check {database_folder} and its disk.\n{last_line}")
            starting.release()
            yield url
        finally:
            server.terminate()
            try:
                server.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                server.kill()


def _answers(url: str) -> bool:
    """The request waits in the socket's queue until the server is up, and fails as soon as the server does."""
    with suppress(httpx.HTTPError):
        return httpx.get(f"{url}/health", timeout=START_SECONDS, trust_env=False).is_success
    return False


if __name__ == "__main__":
    descriptor, parent, kind = sys.argv[1:]
    end_with_parent(int(parent))
    collect_garbage_less_often()
    from prefect.server.api.server import create_app  # slow to import, and only this process needs it

    config = uvicorn.Config(create_app(ephemeral=kind == "light", final=True), log_level="error", lifespan="on")
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])
