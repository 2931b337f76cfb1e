"""`kt schedule` with a real Prefect server."""

import shutil
import signal
import socket
import time
from datetime import UTC, datetime

import httpx
import pytest

NEVER_SOON = f"0 0 1 {(datetime.now(UTC).month + 5) % 12 + 1} *"
QUICK = {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}


class Schedule:
    """A running `kt schedule`, and its server's API."""

    def __init__(self, background, workspace, cron):
        self.process = background(workspace, "ktflow.cli", "schedule", "--cron", cron, env=QUICK)
        self.url = self.process.read_until("Prefect is at").split()[-1]
        self.process.read_until("retrains")

    def ask(self, method, path, **body):
        for _ in range(20):
            answer = httpx.request(method, f"{self.url}/api/{path}", json=body or None, trust_env=False, timeout=60)
            if answer.status_code != 503:  # SQLite is busy; Prefect's own client tries again too
                break
            time.sleep(0.5)
        return answer.raise_for_status().json() if answer.content else None

    def deployments(self):
        return self.ask("POST", "deployments/filter")

    def start_run(self, deployment=None):
        """As when the time comes."""
        deployment = deployment or self.deployments()[0]
        return self.ask("POST", f"deployments/{deployment['id']}/create_flow_run", state={"type": "SCHEDULED"})["id"]

    def state(self, run):
        return self.ask("GET", f"flow_runs/{run}")["state"]

    def logs(self, run):
        return [log["message"] for log in self.ask("POST", "logs/filter", logs={"flow_run_id": {"any_": [run]}})]


@pytest.fixture
def schedule(background, eventually):
    def start(workspace, cron=NEVER_SOON):
        served = Schedule(background, workspace, cron)
        eventually(served.deployments)
        return served

    return start


@pytest.fixture
def ending(eventually):
    """The state that a run ends in."""

    def wait(served, run):
        eventually(lambda: served.state(run)["type"] not in ("SCHEDULED", "PENDING", "RUNNING"), seconds=400)
        return served.state(run)

    return wait


@pytest.mark.slow
def test_a_week(finished_workspace, tmp_path, schedule, ending, eventually, shell, start_server, registered):
    root = tmp_path / "week"
    shutil.copytree(finished_workspace / "logs", root / "logs")
    shutil.copy(finished_workspace / "params.yaml", root)
    shell(root, "kt", "init")

    # The first run is started by the clock. Later ones are asked for, to spare waiting for it.
    served = schedule(root, "* * * * *")
    served.process.read_until("--- check")
    (deployment,) = served.deployments()
    served.ask("POST", f"deployments/{deployment['id']}/pause_deployment")
    (first,) = served.ask("POST", "flow_runs/filter", flow_runs={"state": {"type": {"any_": ["RUNNING"]}}})
    assert first["auto_scheduled"]
    assert ending(served, served.start_run())["type"] == "CANCELLED"  # runs never overlap
    assert ending(served, first["id"])["type"] == "COMPLETED"
    assert registered(root) == ([1], {"champion": 1, "challenger": 1})
    tasks = served.ask("POST", "task_runs/filter", flow_runs={"id": {"any_": [first["id"]]}})
    assert {"ingest", "train@dkt"} <= {task["name"] for task in tasks}
    assert any("dkt train, epoch 1:" in message for message in served.logs(first["id"]))
    assert "test AUC" in served.ask("GET", "artifacts/ktflow-results/latest")["data"]

    trained = (root / "work/models/dkt").stat().st_mtime_ns
    assert ending(served, served.start_run())["type"] == "COMPLETED"
    assert (root / "work/models/dkt").stat().st_mtime_ns == trained
    assert registered(root)[0] == [1]

    with start_server("ktflow.cli", "serve", "--workspace", root) as service:

        def serves(version):
            question = {"history": [{"question": "q1", "correct": 1}], "candidates": [{"question": "q2"}]}
            return str(service.post("/predict", json=question).raise_for_status().json()["model_version"]) == version

        shell(root, "kt", "simulate", "--students", 200, "--mean-length", 40, "--seed", 1, "--out", "logs/day2.csv")
        assert ending(served, served.start_run())["type"] == "COMPLETED"
        assert registered(root) == ([1, 2], {"champion": 1, "challenger": 2})
        assert serves("1")
        assert "AUC" in shell(root, "kt", "review")
        shell(root, "kt", "promote")
        eventually(lambda: serves("2"))
        shell(root, "kt", "rollback")
        eventually(lambda: serves("1"))

    (root / "logs/day2.csv").unlink()
    failure = ending(served, served.start_run())
    assert failure["type"] == "FAILED"
    assert "has shrunk from" in failure["message"]
    assert registered(root) == ([1, 2], {"champion": 1, "challenger": 2})

    served.process.signal_all(signal.SIGINT)
    assert served.process.finish() == 0
    assert "It has shrunk" in served.process.printed
    with pytest.raises(httpx.ConnectError):
        served.deployments()


@pytest.mark.slow
def test_a_schedule_killed_during_a_run_resumes_when_started_again(workspace, schedule, ending, run_stages, registered):
    run_stages(workspace, "dkt.train.epochs=40", "dkt.train.patience=40", until="check")
    killed = schedule(workspace)
    killed.start_run()
    killed.process.read_until("epoch 3:")
    killed.process.kill_alone()
    assert not (workspace / "work/models/dkt").exists()

    served = schedule(workspace)
    run = served.start_run()
    assert ending(served, run)["type"] == "COMPLETED"
    assert registered(workspace)[0] == [1, 2]
    assert not any("epoch 3:" in message for message in served.logs(run))


def test_a_wrong_schedule_or_a_busy_port_is_refused(workspace, shell):
    assert "Cannot schedule 'nightly'" in shell(workspace, "kt", "schedule", "--cron", "nightly", fails=True)
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert "--port" in shell(workspace, "kt", "schedule", "--cron", NEVER_SOON, "--port", port, fails=True)
