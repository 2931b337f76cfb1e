"""The set-up of docs/team.md, with every part real."""

import json
import os
import shutil
import signal
import time
from pathlib import Path

import httpx
import polars as pl
import pytest

from tests.conftest import TINY
from tests.fixtures.databases import PASSWORD, execute, write_table
from tests.fixtures.services import unused_port
from tests.registry.test_client import proxy
from tests.workspace.test_forget import holding

CHECKOUT = Path(__file__).parents[2]
GONE = "pupil-no-77"


def process_template():
    """Prefect's own command for making a pool would first look for templates on the internet."""
    from prefect.workers.process import ProcessWorker

    return ProcessWorker.get_default_base_job_template()


@pytest.fixture
def prefect_server(background, eventually, tmp_path):
    port, home = unused_port(), {"PREFECT_HOME": str(tmp_path / "prefect"), "PREFECT_SERVER_UI_ENABLED": "false"}
    background(
        tmp_path, "prefect", "server", "start", "--host", "127.0.0.1", "--port", port, env=home
    ).watchdog.cancel()
    with httpx.Client(base_url=f"http://127.0.0.1:{port}/api", trust_env=False, timeout=60) as client:

        def ask(method, path, **body):
            for _ in range(240):
                try:
                    if (answer := client.request(method, path, json=body or None)).status_code != 503:
                        return answer.raise_for_status().json()
                except httpx.ConnectError:
                    pass
                time.sleep(0.5)
            pytest.fail("Prefect's server does not answer")

        ask.url = str(client.base_url).rstrip("/")
        yield ask


@pytest.mark.slow
def test_a_team_trains_in_one_folder_and_serves_from_another(
    postgres, prefect_server, new_store, start_server, school_log, shell, background, eventually, tmp_path, monkeypatch
):
    monkeypatch.setenv("KT_DATABASE_PASSWORD", PASSWORD)
    training, serving, database, ask = tmp_path / "training", tmp_path / "serving", postgres(), prefect_server
    write_table(database, school_log)
    outage = []

    def briefly_down(method, path):
        """For five seconds from the first try at a new version, and once more at an upload."""
        if path.endswith("/model-versions/create") and len(outage) == 1:
            outage.append(time.monotonic() + 5)
        if method == "PUT" and not outage:
            outage.append(0)
            return 429
        return 503 if outage and time.monotonic() < outage[-1] else None

    def night():
        deployment = ask("GET", "deployments/name/ktflow/nightly")["id"]
        run = ask("POST", f"deployments/{deployment}/create_flow_run", state={"type": "SCHEDULED"})["id"]
        background(tmp_path, "prefect", "worker", "start", "--pool", "training", "--run-once").read_until("stopped!")
        return ask("GET", f"flow_runs/{run}")["state"]["type"]

    def events(name):
        found = ask("POST", "events/filter", filter={"event": {"name": [name]}})["events"]
        return [event["payload"] for event in found]

    command = ["mlflow", "server", "--workers", 1, "--backend-store-uri", new_store().uri]
    with (
        start_server(*command, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as mlflow,
        proxy(mlflow, briefly_down) as uri,
    ):
        team = {"MLFLOW_TRACKING_URI": uri, "PREFECT_API_URL": ask.url, "KT_WORKSPACE": str(training)}
        for name, value in (team | {"KT_WORK_POOL": "training"}).items():
            monkeypatch.setenv(name, value)
        ask("POST", "work_pools/", name="training", type="process", base_job_template=process_template())
        training.mkdir()
        source = ("--data", database, "--table", "answers", "--context", "device", "--set", f"store={database}")
        assert "The champion is version 1" in shell(training, "kt", "run", *source, *TINY) and len(outage) == 2
        shell(training, "dvc", "remote", "add", "--default", "shared", tmp_path / "remote")
        shell(training, "dvc", "push")
        shutil.copy(CHECKOUT / "prefect.yaml", tmp_path)
        shell(tmp_path, "prefect", "--no-prompt", "deploy", "--all")

        (serving / ".dvc").mkdir(parents=True)
        for name in ("params.yaml", "dvc.yaml", "dvc.lock", ".dvc/config"):  # what a git clone would bring
            shutil.copy(training / name, serving / name)
        shell(serving, "kt", "init")
        shell(serving, "dvc", "pull", "work/interactions.parquet")
        with start_server("ktflow.cli", "serve", "--store", "--workspace", serving) as service:
            answer = {"student": "ada", "question": "q1", "correct": 1, "time": "2030-01-01"}
            assert service.post("/answers", json={"answers": [answer]}).json()["stored"] == 1
            assert service.post("/forget", json={"students": [GONE], "yes": True}).json()["erased"]

            params = (training / "params.yaml").read_text()
            (training / "params.yaml").write_text(params.replace("table: answers", "table: ktflow_log"))
            assert night() == "COMPLETED"
            assert "ada" in pl.read_parquet(training / "work/split.parquet")["student"]
            assert not holding(training, GONE) and not holding(serving, GONE)
            eventually(lambda: [event["challenger"] for event in events("ktflow.challenger.waiting")] == [2])
            shell(training, "kt", "promote", "--force")
            eventually(lambda: service.post("/mastery", json={"student": "ada"}).json()["model_version"] == 2)

            execute(database, "DELETE FROM ktflow_answers WHERE ktflow_number % 2 = 0")
            assert night() == "FAILED"
            eventually(lambda: ["has shrunk" in event["message"] for event in events("ktflow.run.failed")] == [True])
            os.kill(service.process.pid, signal.SIGTERM)
        runs = mlflow.post("/api/2.0/mlflow/runs/search", json={"experiment_ids": ["1"]}).text
        logs = json.dumps(ask("POST", "logs/filter"))
    assert database in runs and "students" in logs
    assert PASSWORD not in runs + logs and not holding(tmp_path, PASSWORD)
