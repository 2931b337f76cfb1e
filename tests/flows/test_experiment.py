"""`kt experiment` as users run it: with Prefect, worker processes and Dask."""

import shutil
import signal
import socket

import psutil
import pytest
from distributed import Client, LocalCluster

from ktflow.errors import UserError

ARGUMENTS = ("experiment", "study.yaml", "--out", "out")


def test_a_mistake_ends_the_command_with_a_message(lab, kt_here):
    with pytest.raises(UserError, match="no experiment file"):
        kt_here("experiment", lab.root / "gone.yaml")
    with pytest.raises(UserError, match="Give one of them"):
        kt_here("experiment", lab.file, "--workers", 2, "--cluster", "127.0.0.1:1")


@pytest.mark.slow
def test_after_ctrl_c_two_commands_at_once_finish_what_an_unbroken_one_would(lab, tmp_path, background, eventually):
    wild = {"wild": {"dkt.train.learning_rate": 1e30}}
    lab.write(set={"screen.trees": 2, "dkt.train.epochs": 8}, seeds=[1, 2], variants=wild)
    unbroken = lab.copy(tmp_path / "unbroken")

    first = background(lab.root, "ktflow.cli", *ARGUMENTS, "--seeds", ",".join(map(str, range(1, 30))))
    eventually(lambda: any(lab.trials.glob("unfinished/train-*/scratch/*.safetensors")), 200)
    children = psutil.Process(first.pid).children(recursive=True)
    first.signal_all(signal.SIGINT)
    assert first.finish() != 0
    assert not psutil.wait_procs(children, 20)[1]
    assert lab.made("evaluate") < 29

    both = [background(lab.root, "ktflow.cli", *ARGUMENTS, "--workers", count) for count in (2, 1)]
    for command in both:
        assert command.finish() == 1
        assert command.printed.endswith("Error: 2 of 4 trials failed. The next run tries them again.\n")
    unbroken.run(variants=["default"])
    finished = lab.read("trials").filter(status="finished")
    assert finished["test_auc"].to_list() == pytest.approx(unbroken.read("trials")["test_auc"].to_list(), abs=1e-4)
    logged = [run for run in lab.runs()[1] if run.data.tags["trial"] in lab.read("trials")["trial"]]
    assert sorted(run.info.status for run in logged) == ["FAILED", "FAILED", "FINISHED", "FINISHED"]


@pytest.mark.slow
def test_trials_run_on_a_dask_cluster_and_give_what_they_give_here(lab, shell):
    lab.write(seeds=[1, 2], variants={"wild": {"dkt.train.learning_rate": 1e30}})
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    cluster = LocalCluster(n_workers=1, threads_per_worker=2, **loopback)
    with cluster, Client(cluster) as client:
        printed = shell(lab.root, "kt", *ARGUMENTS, "--cluster", cluster.scheduler_address, fails=True)
        assert list(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) == [4]
    assert "2 of 4 trials failed" in printed
    assert lab.read("trials")["status"].to_list() == ["finished"] * 2 + ["failed"] * 2
    assert all("not finite" in failure for failure in lab.read("trials")["failure"].drop_nulls())
    on_dask = lab.read("trials")["test_auc"].drop_nulls().to_list()

    shutil.rmtree(lab.trials)
    lab.run(variants=["default"])
    assert on_dask == pytest.approx(lab.read("trials")["test_auc"].to_list(), abs=1e-4)


@pytest.mark.slow
def test_a_dead_cluster_or_server_is_named(lab, kt_here, monkeypatch):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    monkeypatch.chdir(lab.root)
    monkeypatch.setenv("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    monkeypatch.setattr("ktflow.flows.experiment.CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(UserError, match=f"Dask scheduler at {address} does not answer"):
            kt_here(*ARGUMENTS, "--cluster", address)
        with temporary_settings({PREFECT_API_URL: f"http://{address}/api"}), pytest.raises(UserError, match=address):
            kt_here(*ARGUMENTS)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{address}")
        with pytest.raises(UserError, match=f"MLflow store at http://{address}"):
            kt_here(*ARGUMENTS)
    assert lab.made("train") == 0
