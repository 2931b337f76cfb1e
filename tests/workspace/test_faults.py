import random
import shutil
import signal
import socket
import time
from pathlib import Path

import polars as pl
import psutil
import pytest

from ktflow.kt_models.tracer.tracer import Tracer

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]
LONG = ["dkt.train.epochs=40", "dkt.train.patience=40"]
SET_LONG = [f"--set={setting}" for setting in LONG]


def predictions(root):
    return pl.read_parquet(root / "reports/predictions/dkt.parquet")


def test_a_killed_run_resumes_and_ends_as_an_unbroken_one(workspace, tmp_path, background, run_stages, registered):
    unbroken = shutil.copytree(workspace, tmp_path / "unbroken")
    run_stages(unbroken, *LONG, until="evaluate@dkt")

    first = background(workspace, "ktflow.cli", "run", *SET_LONG)
    first.read_until("epoch 3:")
    first.kill_alone()
    assert not (workspace / "work/models/dkt").exists()

    second = background(workspace, "ktflow.cli", "run")
    assert second.finish() == 0, second.printed
    assert "epoch 3:" not in second.printed
    assert "epoch 40:" in second.printed
    assert predictions(workspace).equals(predictions(unbroken))
    assert registered(workspace)[0] == [1, 2]
    assert {path.parent.name for path in workspace.glob("work/.*/*")} <= {".read"}


def test_a_run_killed_in_every_stage_ends_as_an_unbroken_one_and_can_be_moved(
    finished_workspace, tmp_path, background, eventually, shell, registered
):
    root = tmp_path / "new"
    shutil.copytree(finished_workspace / "logs", root / "logs")
    shutil.copy(finished_workspace / "params.yaml", root)
    rng = random.Random(0)

    def kill(run):
        run.signal_all(signal.SIGKILL)
        assert run.finish() == -signal.SIGKILL, run.printed

    # Just after a stage's last words, as its outputs are moved and cached and dvc.lock is rewritten.
    for last_words in ("Outcome columns", "Students:", "features for each", "Kept", "Graph:", "epoch 2:", "Scored"):
        run = background(CHECKOUT, "tests.fixtures.workspace", root)
        run.read_until(last_words)
        time.sleep(rng.uniform(0, 0.15))
        kill(run)
    # As the store is created, and as a version's files are copied.
    for sign in (".writing-*/mlflow.db", "mlruns/**/*.*"):
        run = background(CHECKOUT, "tests.fixtures.workspace", root)
        eventually(lambda sign=sign: any(root.glob(sign)))
        kill(run)

    shell(root, "kt", "run")
    assert predictions(root).equals(predictions(finished_workspace))
    assert registered(root) == ([1], {"champion": 1, "challenger": 1})

    moved = root.rename(tmp_path / "moved")
    assert "Nothing new to register" in shell(moved, "dvc", "repro")
    shell(moved, "kt", "score", "logs", "--out", "scores.parquet")
    served = Tracer.load(finished_workspace / "work/updated/dkt/served")
    expected = served.score_table(pl.read_parquet(moved / "work/interactions.parquet"))["p"].to_list()
    assert pl.read_parquet(moved / "scores.parquet")["p"].to_list() == pytest.approx(expected, abs=1e-5)


def test_ctrl_c_ends_a_run_quietly(workspace, background):
    run = background(workspace, "ktflow.cli", "run", *SET_LONG)
    run.read_until("epoch 2:")
    children = psutil.Process(run.pid).children()
    run.signal_all(signal.SIGINT)
    assert run.finish() == 130
    assert not [child for child in children if child.is_running()]


def test_a_killed_stage_is_tried_again_and_dvc_repro_cannot_interfere(workspace, background, shell, registered):
    run = background(workspace, "ktflow.cli", "run", *SET_LONG)
    run.read_until("epoch 3:")
    (stage,) = (child for child in psutil.Process(run.pid).children() if "ktflow.system.processes" in child.cmdline())
    stage.suspend()
    assert "is busy" in shell(workspace, "dvc", "repro", fails=True)
    stage.kill()
    assert run.finish() == 0, run.printed
    assert run.printed.count("epoch 3:") == run.printed.count("epoch 40:") == 1
    assert registered(workspace)[0] == [1, 2]


def test_kt_run_is_refused_during_dvc_repro_whose_stage_dies_with_it(workspace, background, shell, run_stages):
    run_stages(workspace, "dkt.train.epochs=100000", "dkt.train.patience=100000", until="check")
    params = (workspace / "params.yaml").read_bytes()
    repro = background(workspace, "dvc", "repro")
    repro.read_until("epoch 1:")
    assert "Another run is using" in shell(workspace, "kt", "run", "--set", "seed=1", fails=True)
    repro.kill_alone()
    assert (workspace / "params.yaml").read_bytes() == params


def test_a_dead_server_is_named_and_loses_no_training(workspace, shell, run_stages, registered):
    run_stages(workspace, "seed=1", until="report")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert "does not answer" in shell(workspace, "kt", "run", fails=True, env={"PREFECT_API_URL": f"{url}/api"})
        assert url in shell(workspace, "kt", "run", fails=True, env={"MLFLOW_TRACKING_URI": url})
    assert run_stages(workspace) == []
    assert registered(workspace)[0] == [1, 2]
