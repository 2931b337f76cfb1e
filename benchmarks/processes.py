"""Measures whole processes, start-up included."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

KT = Path(sys.executable).with_name("kt")

# Gets each line that a process prints and the CPU seconds that it has used so far. Returning True stops the process.
OnLine = Callable[[str, float], bool | None]


@dataclass(frozen=True)
class Usage:
    wall: float = 0.0  # seconds
    cpu: float = 0.0  # seconds, with those of the processes that it started
    gigabytes: float = 0.0  # peak resident memory of the largest process

    def __add__(self, later: "Usage") -> "Usage":
        return Usage(self.wall + later.wall, self.cpu + later.cpu, max(self.gigabytes, later.gigabytes))


def measure(command: Sequence[str | Path], cwd: Path, on_line: OnLine = lambda line, cpu: None) -> Usage:
    """Ends the benchmark if the command fails."""
    start, stopped = time.perf_counter(), False
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        for line in process.stdout:
            if stopped := bool(on_line(line, sum(psutil.Process(process.pid).cpu_times()[:4]))):
                process.kill()
                break
        _, status, usage = os.wait4(process.pid, 0)
    if status and not stopped:
        sys.exit(f"This failed: {' '.join(map(str, command))}")
    return Usage(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)
