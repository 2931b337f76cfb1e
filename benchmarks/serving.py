"""Measures a real `kt serve` on a workspace: latency, throughput, errors, memory, and a very long history.

    python benchmarks/serving.py --workspace DIR [--model fused] [--seconds 60]

Requests are cut from the workspace's own table, with all its columns. The client shares the machine with the server.
It exits with 1 if a target is missed.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from http.client import HTTPConnection, HTTPException
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import psutil
import typer

from ktflow.workspace import paths

HISTORY, CANDIDATES, LONG_HISTORY = 200, 20, 20_000
DIFFERENT_REQUESTS = 50
MEMORY_NOISE_MB = 10  # the allocator's, below which a change is not growth


def request_body(rows: pl.DataFrame) -> bytes:
    """The rows as one student's, a minute apart. The last of them become the candidates."""
    if "time" in rows:
        rows = rows.with_columns(time=datetime(2025, 1, 1) + timedelta(minutes=1) * pl.int_range(pl.len()))
    history = rows.head(-CANDIDATES).drop("student", "position", "split", strict=False).write_json()
    candidates = rows.tail(CANDIDATES).select("question", "concepts").write_json()
    return f'{{"history": {history}, "candidates": {candidates}}}'.encode()


def stretch(table: pl.DataFrame, start: int, answers: int) -> pl.DataFrame:
    return table[(start + np.arange(answers + CANDIDATES)) % len(table)]


@contextmanager
def service(workspace: Path, model: str, *options: str) -> Iterator[tuple[psutil.Process, int]]:
    command = [sys.executable, "-m", "ktflow.cli", "serve", "--port", "0", "--model", model, "--workspace", workspace]
    with subprocess.Popen(
        [*map(str, command), *options], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            assert process.stdout
            greeting = process.stdout.readline()
            if not greeting:
                sys.exit("The service did not start.")
            print(greeting, end="")
            yield psutil.Process(process.pid), int(greeting.rpartition(":")[2])
        finally:
            process.terminate()


def call_for(seconds: float, port: int, bodies: list[bytes]) -> list[float]:
    """One request after another on one connection. Each one's milliseconds, or NaN if it failed."""
    times, deadline = [], time.perf_counter() + seconds
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        for body in cycle(bodies):
            start = time.perf_counter()
            try:
                connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
                answered = len(json.load(connection.getresponse())["predictions"]) == CANDIDATES
            except (OSError, HTTPException, ValueError, KeyError):
                answered = False
                connection.close()
            times.append(1000 * (time.perf_counter() - start) if answered else np.nan)
            if time.perf_counter() > deadline:
                break
    return times


def load(seconds: float, connections: int, port: int, bodies: list[bytes]) -> list[float]:
    with ThreadPoolExecutor(connections) as pool:
        callers = [pool.submit(call_for, seconds, port, bodies) for _ in range(connections)]
        return [taken for caller in callers for taken in caller.result()]


def whole_command_seconds(workspace: Path, model: str, rows: pl.DataFrame) -> float:
    with TemporaryDirectory() as folder:
        history, candidates, out = (Path(folder) / f"{name}.parquet" for name in ("history", "candidates", "out"))
        rows = rows.drop("position", "split", strict=False).with_columns(student=pl.lit("one"))
        rows.head(-CANDIDATES).write_parquet(history)
        rows.tail(CANDIDATES).select("student", "question").write_parquet(candidates)
        files = ["--history", history, "--candidates", candidates, "--out", out, "--workspace", workspace]
        command = [sys.executable, "-m", "ktflow.cli", "predict", "--model", model, *map(str, files)]
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start


def main(workspace: Path = Path(), model: str = "champion", seconds: float = 60, connections: int = 2) -> None:
    table = pl.read_parquet(workspace / paths.TABLE, n_rows=2 * LONG_HISTORY)
    bodies = [request_body(stretch(table, HISTORY * index, HISTORY)) for index in range(DIFFERENT_REQUESTS)]
    long_body = request_body(stretch(table, 0, LONG_HISTORY))
    with service(workspace, model) as (server, port):
        warm_up = load(seconds / 6, connections, port, bodies)
        alone = call_for(seconds / 6, port, bodies)
        memory, cpu, start = server.memory_info().rss, sum(server.cpu_times()[:2]), time.perf_counter()
        loaded = load(seconds, connections, port, bodies)
        rate = len(loaded) / (time.perf_counter() - start)
        cpu_each = 1000 * (sum(server.cpu_times()[:2]) - cpu) / len(loaded)
        growth = (server.memory_info().rss - memory) / 2**20
        long = [taken for _ in range(3) for taken in call_for(0, port, [long_body])]

    unlimited = (-np.inf, np.inf)
    figures = {  # each with the range that meets its target
        "median latency, one caller (ms)": (np.nanmedian(alone), unlimited),
        "p95 latency, one caller (ms)": (np.nanpercentile(alone, 95), (0, 25)),
        f"p95 latency, {connections} callers (ms)": (np.nanpercentile(loaded, 95), unlimited),
        f"requests a second, for {seconds:g} s": (rate, (100, np.inf)),
        "server CPU a request (ms)": (cpu_each, unlimited),
        "errors": (np.isnan([*warm_up, *alone, *loaded, *long]).sum(), (0, 0)),
        "memory after warming up (MB)": (memory / 2**20, unlimited),
        "memory growth under load (MB)": (growth, (-np.inf, MEMORY_NOISE_MB)),
        f"{LONG_HISTORY:,} answers, slowest of 3 (ms)": (np.max(long), (0, 1000)),
        "kt predict, whole process (s)": (whole_command_seconds(workspace, model, stretch(table, 0, HISTORY)), (0, 5)),
    }
    missed = [name for name, (value, (low, high)) in figures.items() if not low <= value <= high]
    for name, (value, _) in figures.items():
        print(f"{name:40}{value:9.1f}{'  MISSED' if name in missed else ''}")
    sys.exit(bool(missed))


if __name__ == "__main__":
    typer.run(main)
