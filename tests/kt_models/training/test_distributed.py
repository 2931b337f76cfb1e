"""Training under a real torchrun."""

import ipaddress
import json

import numpy as np
import polars as pl
import psutil
import pytest
import torch

from ktflow.errors import UserError
from ktflow.kt_models.base.batching import shuffled_windows


@pytest.mark.parametrize("processes", [2, 3, 50])
def test_the_processes_average_gradient_is_the_whole_batchs(build, training_rows, processes):
    model = build("dkt").eval()
    windows = shuffled_windows(training_rows, 256, 40, np.random.default_rng(0))[0]
    shares = [windows.share(rank, processes) for rank in range(processes)]
    averaged = sum(weight * model.loss(own.gather()) for own, weight in shares) / processes
    gradients = (torch.autograd.grad(loss, model.parameters()) for loss in (averaged, model.loss(windows.gather())))
    torch.testing.assert_close(*gradients)


def validation_auc(workspace, name):
    return json.loads((workspace / f"reports/metrics/{name}.json").read_text())["valid"]["auc"]


@pytest.mark.slow
def test_two_processes_reach_the_validation_auc_of_one(run_stages, reference_data, tmp_path):
    log, areas = reference_data / "benchmarks" / "assist2009.csv.gz", []
    for processes in (1, 2):
        settings = f"processes={processes}", "fused.train.epochs=3"
        run_stages(tmp_path, *settings, data=log, models="fused", until="evaluate@fused")
        areas.append(validation_auc(tmp_path, "fused"))
    assert 0 < abs(areas[0] - areas[1]) < 0.003


@pytest.mark.slow
def test_another_host_joins_both_phases(run_stages, background, tmp_path):
    settings = "simulate.students=60", "maskt.pretrain.epochs=1", "maskt.train.epochs=2", "hosts=2"
    run_stages(tmp_path, *settings, models="maskt", until="graph")
    loopback = {"GLOO_SOCKET_IFNAME": "lo"}
    other = background(tmp_path, "ktflow.cli", "join", env=loopback)
    first = background(tmp_path, "dvc", "repro", "evaluate@maskt", env=loopback)
    other.read_until("Joining pretrain@maskt")
    other.read_until("Joining train@maskt")
    assert first.finish() == 0
    assert "maskt train, epoch 2" in first.printed
    assert pl.read_csv(tmp_path / "work/models/maskt/curve.csv")["phase"].to_list() == ["pretrain", *["train"] * 2]


@pytest.mark.slow
def test_a_group_listens_on_loopback_only_ends_with_its_run_and_passes_on_a_refusal(run_stages, background, tmp_path):
    settings = "simulate.students=60", "dkt.train.epochs=5000", "dkt.train.patience=5000", "processes=2"
    run_stages(tmp_path, *settings, models="dkt", until="pretrain@dkt")
    run = background(tmp_path, "dvc", "repro", "train@dkt")
    run.read_until("epoch 2")
    group = psutil.Process(run.pid).children(recursive=True)
    listening = [link.laddr.ip for member in group for link in member.net_connections() if link.status == "LISTEN"]
    assert listening
    assert all(ipaddress.ip_address(address).is_loopback for address in listening)
    run.kill_alone()

    with pytest.raises(UserError, match="not finite"):
        run_stages(tmp_path, "dkt.train.learning_rate=1e30", "dkt.train.epochs=2", until="train@dkt")
