"""Against a real `mlflow server`, alive and dead."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import pytest

from ktflow.errors import UserError
from ktflow.registry.loading import load_tracer, version_files
from ktflow.registry.store import Store, open_store
from ktflow.registry.version import TRACER_FOLDER
from ktflow.service.champion import Champion


@contextmanager
def proxy(server, refusal=lambda method, path: None, reply=lambda path, status: status):
    """Yields an address in front of `server`. `refusal` may give a status in its place, and `reply` alter its own."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, content = refusal(self.command, self.path), b""
            if not status:
                kind = {"content-type": self.headers.get("content-type", "")}
                response = server.request(self.command, self.path, content=body, headers=kind)
                status, content = reply(self.path, response.status_code), response.content
                content = content if status == response.status_code else b""
            self.send_response(status)
            self.send_header("content-length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_PUT = do_POST = do_PATCH = answer

        def log_message(self, *line):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as front:
        threading.Thread(target=front.serve_forever, daemon=True).start()
        try:
            yield f"http://me:secret@127.0.0.1:{front.server_port}"
        finally:
            front.shutdown()


@pytest.mark.slow
def test_a_busy_server_gets_every_file_and_one_version(
    new_store, good_run, poor_run, start_server, monkeypatch, tmp_path
):
    team, requests, refused, always = new_store(), count(), [], {}

    def refusal(method, path):
        if "/mlflow-artifacts/" in path and (number := next(requests)) % 15 == 0:
            refused.append(method)
            return (429, 503)[number % 2]
        return next((status for part, status in always.items() if part in path), None)

    command = ["mlflow", "server", "--workers", 1, "--backend-store-uri", team.uri]
    with start_server(*command, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as server, proxy(server, refusal) as uri:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        store = type(team)(tmp_path)
        assert "dkt as version 1." in store.add(good_run)
        with version_files(store, store.find(1)) as folder:
            for file in good_run.models["dkt"].folder.iterdir():
                assert (folder / TRACER_FOLDER / file.name).read_bytes() == file.read_bytes()
        assert set(refused) == {"PUT", "GET"}

        always["/mlflow-artifacts/"] = 413
        with pytest.raises(UserError, match="failed: 413") as too_large:
            store.add(poor_run)
        assert "secret" not in str(too_large.value)
        assert [version.number for version in store.newest(9)] == [1]


@pytest.mark.slow
def test_a_run_registers_once_though_the_reply_to_its_new_version_is_a_503(workspace, new_store, start_server, shell):
    team, lost = new_store(), []

    def lose_first_reply(path, status):
        if path.endswith("/model-versions/create") and not lost:
            lost.append(status)
            return 503
        return status

    command = ["mlflow", "server", "--workers", 1, "--backend-store-uri", team.uri]
    with (
        start_server(*command, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as server,
        proxy(server, reply=lose_first_reply) as uri,
    ):
        assert "The champion is version 1" in shell(workspace, "kt", "run", env={"MLFLOW_TRACKING_URI": uri})
    assert lost == [200] and len(team.newest(9)) == 1


def test_a_dead_server_is_not_waited_for(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        start = time.monotonic()
        with pytest.raises(UserError, match="refused"):
            Store(tmp_path, tracking_uri=f"http://127.0.0.1:{closed.getsockname()[1]}").aliases()
    assert time.monotonic() - start < 10


@pytest.mark.slow
def test_a_workspace_moves_to_a_server_and_outlives_it(
    store, poor_run, good_run, start_server, blank_database, kt_here, monkeypatch, tmp_path
):
    (tmp_path / "team.db").write_bytes(blank_database.read_bytes())
    command = ["mlflow", "server", "--workers", 1, "--backend-store-uri", f"sqlite:///{tmp_path}/team.db"]
    here, embedded = ("--workspace", store.root), store.database.read_bytes()
    with start_server(*command, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", str(server.base_url))
        added = [store.add(run) for run in (poor_run, good_run, good_run)]
        assert all(map(str.__contains__, added, ["dkt as version 1.", "dkt as version 2.", "Nothing new"]))
        served = Champion(open_store(store.root), "champion")
        assert "Verdict: better" in kt_here("review", *here)
        kt_here("promote", *here)
        served.refresh()
        assert served.current.version.number == 2
        history = good_run.root / "log.parquet"
        assert "version 2" in kt_here("score", history, "--out", tmp_path / "scored.csv", *here)
        kt_here("rollback", *here)
        assert open_store(store.root).aliases() == {"champion": 1, "challenger": 2}
        assert str(server.base_url) in kt_here("ui", *here)

        os.killpg(server.process.pid, signal.SIGKILL)
        server.process.wait()
        for attempt in (lambda: store.add(good_run), lambda: load_tracer(store.root)):
            with pytest.raises(UserError, match=r"(?s)MLflow store at http://127\.0\.0\.1.*MLFLOW_TRACKING_URI"):
                attempt()
        served.refresh()
        assert served.problem and served.current.version.number == 2
    assert store.database.read_bytes() == embedded


@pytest.mark.slow
def test_a_server_that_never_answers_is_a_short_message(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = {**os.environ, "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        command = [sys.executable, "-m", "ktflow.cli", "review"]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=90)
    assert done.returncode == 1
    assert "timed out" in done.stderr and len(done.stderr.splitlines()) == 2


@pytest.mark.slow
def test_kt_ui_shows_the_versions_and_their_files(store, start_server):
    with start_server("ktflow.cli", "ui", "--workspace", store.root) as ui:
        page = ui.get("/api/2.0/mlflow/model-versions/get", params={"name": store.name, "version": 2}).json()
        assert page["model_version"]["description"].startswith("## Model card")
        file = ui.get("/get-artifact", params={"run_id": page["model_version"]["run_id"], "path": "model/params.yaml"})
        assert "seed: 0" in file.text
