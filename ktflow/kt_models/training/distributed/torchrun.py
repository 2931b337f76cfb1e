"""Starts this host's processes for a job."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from torch.distributed.run import main

from ktflow.system.processes import end_with_parent

REFUSAL = "refusal.txt"  # in the job's folder: the message of a process's UserError


@contextmanager
def torchrun(
    folder: Path, hosts: int, processes: int, output: IO[bytes] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Whatever is still running at the end of the block is stopped."""
    threads = max(len(os.sched_getaffinity(0)) // processes, 1)
    loopback = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"} if hosts == 1 else {}
    # Left alone, torchrun would open a store on every network interface.
    environment = {"OMP_NUM_THREADS": str(threads), "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1", **loopback, **os.environ}
    environment.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # it warns of every phase that uses all parameters
    options = {
        "nnodes": hosts,
        "nproc-per-node": processes,
        "rdzv-backend": "c10d",
        "rdzv-conf": "store_type=file",
        "rdzv-endpoint": "rendezvous",
        "local-addr": "127.0.0.1",  # never contacted: the processes meet through a file too
    }
    arguments = [
        *(f"--{name}={value}" for name, value in options.items()),
        "-m",
        "ktflow.kt_models.training.distributed.worker",
    ]
    command = [sys.executable, "-P", "-m", __name__, str(os.getpid()), *arguments]
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output) as process:
        try:
            yield process
        finally:
            process.terminate()


if __name__ == "__main__":
    end_with_parent(int(sys.argv[1]), signal.SIGTERM)
    main(sys.argv[2:])
