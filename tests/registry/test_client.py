"""Against a real `mlflow server`, alive and dead."""

import os
import signal
import socket
import subprocess
import sys

import pytest

from ktflow.errors import UserError
from ktflow.registry.loading import load_tracer
from ktflow.registry.store import open_store
from ktflow.service.champion import Champion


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
