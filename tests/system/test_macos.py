"""What differs on macOS, played on Linux."""

import os
import subprocess
import sys
from unittest.mock import MagicMock

from ktflow.kt_models.training.distributed import torchrun


def test_a_group_starts_without_linuxs_affinity_call_and_on_its_own_loopback(monkeypatch, tmp_path):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    for name in ("OMP_NUM_THREADS", "GLOO_SOCKET_IFNAME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    monkeypatch.setattr(subprocess, "Popen", started := MagicMock())
    with torchrun(tmp_path, hosts=1, processes=2):
        environment = started.call_args.kwargs["env"]
    assert (environment["OMP_NUM_THREADS"], environment["GLOO_SOCKET_IFNAME"]) == ("4", "lo0")
