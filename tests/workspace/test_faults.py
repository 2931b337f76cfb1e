import resource
import shutil
import signal
import socket
import subprocess
import sys
import time

import polars as pl
import psutil
import pytest

pytestmark = pytest.mark.slow

LONG = ["dkt.train.epochs=40", "dkt.train.patience=40"]


def start(root, *command):
    arguments = [sys.executable, "-m", *command]
    return subprocess.Popen(arguments, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def read_until(process, text):
    seen = []
    for line in process.stdout:
        seen.append(line)
        if text in line:
            return
    pytest.fail("".join(seen))


def kill_and_outlive_children(process):
    children = psutil.Process(process.pid).children(recursive=True)
    assert children
    process.kill()  # and no wait: a zombie must not block the next run

    def lives(child):
        try:
            return child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while any(map(lives, children)):
        assert time.monotonic() < deadline, "a child outlived the run"
        time.sleep(0.1)


def test_a_killed_run_resumes_and_ends_as_an_unbroken_one(workspace, tmp_path, shell, run_stages, registered):
    unbroken = shutil.copytree(workspace, tmp_path / "unbroken")
    run_stages(unbroken, *LONG, until="evaluate@dkt")

    with start(workspace, "ktflow.cli", "run", *(f"--set={setting}" for setting in LONG)) as first:
        read_until(first, "epoch 3:")
        kill_and_outlive_children(first)
        assert not (workspace / "work/models/dkt").exists()

        with start(workspace, "ktflow.cli", "run") as second:
            printed = second.communicate()[0]
    assert second.returncode == 0, printed
    assert "epoch 3:" not in printed
    assert "epoch 40:" in printed
    predictions = [pl.read_parquet(root / "reports/predictions/dkt.parquet") for root in (workspace, unbroken)]
    assert predictions[0].equals(predictions[1])
    assert registered(workspace)[0] == [1, 2]
    assert not list(workspace.glob("work/.*/*"))


def test_a_killed_stage_is_tried_again_and_dvc_repro_cannot_interfere(workspace, shell, registered):
    with start(workspace, "ktflow.cli", "run", *(f"--set={setting}" for setting in LONG)) as run:
        read_until(run, "epoch 3:")
        (stage,) = (child for child in psutil.Process(run.pid).children() if "stage" in child.cmdline())
        stage.suspend()
        assert "is busy" in shell(workspace, "dvc", "repro", fails=True)
        stage.kill()
        printed = run.communicate()[0]
    assert run.returncode == 0, printed
    assert registered(workspace)[0] == [1, 2]


def test_kt_run_is_refused_during_dvc_repro_whose_stage_dies_with_it(workspace, shell, run_stages):
    run_stages(workspace, "dkt.train.epochs=100000", "dkt.train.patience=100000", until="check")
    params = (workspace / "params.yaml").read_bytes()
    with start(workspace, "dvc", "repro") as repro:
        try:
            read_until(repro, "epoch 1:")
            assert "Another run is using" in shell(workspace, "kt", "run", "--set", "seed=1", fails=True)
        finally:
            kill_and_outlive_children(repro)
    assert (workspace / "params.yaml").read_bytes() == params


def test_a_full_disk_is_named_and_loses_no_training(workspace, shell, run_stages, registered):
    run_stages(workspace, "seed=1", until="evaluate@dkt")

    def limit_files_to_one_megabyte():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    assert "The disk is full" in shell(workspace, "dvc", "repro", fails=True, preexec_fn=limit_files_to_one_megabyte)
    assert not (workspace / "reports/report.html").exists()
    assert run_stages(workspace) == ["report"]
    assert registered(workspace)[0] == [1, 2]


def test_a_dead_server_is_named_and_loses_no_training(workspace, shell, run_stages, registered):
    run_stages(workspace, "seed=1", until="report")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert "does not answer" in shell(workspace, "kt", "run", fails=True, env={"PREFECT_API_URL": f"{url}/api"})
        assert f"store at {url}" in shell(workspace, "kt", "run", fails=True, env={"MLFLOW_TRACKING_URI": url})
    assert run_stages(workspace) == []
    assert registered(workspace)[0] == [1, 2]
