"""Holds a real `kt serve --store --workers 2` under 50 callers, through a promotion and a killed worker.

    python benchmarks/load.py --workspace DIR [--seconds 300] [--students 1000000]

The workspace needs a challenger that is not its champion. It is copied, and its store is filled up to that many
students. The callers share the machine with the server. It exits with 1 if a check fails.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
import typer
from processes import KT
from serving import HISTORY, LONG_HISTORY, request_body, service, stretch

from ktflow.interactions.store import ANSWERS, KEY
from ktflow.service.startup import open_answer_store
from ktflow.system.frames import read_parquet
from ktflow.workspace import paths

CALLERS, ANSWERS_EACH = 50, 10
MEMORY_NOISE = 1.05


def post(connection: HTTPConnection, path: str, body: bytes) -> tuple[str, Any]:
    """The outcome, and the answer."""
    try:
        connection.request("POST", path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        answer = json.load(response)
    except (OSError, HTTPException):
        connection.close()
        return "broken", None
    return "clean 503" if response.status == 503 and response.getheader("Retry-After") else str(response.status), answer


def fill_store(root: Path, students: int) -> Path:
    """Each added student gets the store's first answers."""
    with closing(open_answer_store(root)) as store, closing(sqlite3.connect(store.file)) as database, database:
        columns = ", ".join(f'"{name}"' for name in store.columns[1:])
        database.execute(
            f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {students}) "
            f"INSERT INTO {ANSWERS} (student, {columns}) SELECT 'added ' || n, {columns} "
            f"FROM numbers CROSS JOIN (SELECT * FROM {ANSWERS} LIMIT {ANSWERS_EACH})"
        )
        return store.file


def latencies(port: int, whole: dict[str, Any], long: bytes) -> dict[str, float]:
    """Median milliseconds. The two ways of asking take turns, for one student."""
    connection = HTTPConnection("127.0.0.1", port)
    answers = [row | {"student": "timed", "id": number} for number, row in enumerate(whole["history"])]
    post(connection, "/answers", json.dumps({"answers": answers}).encode())
    by_id = {"student": "timed", "candidates": whole["candidates"]}
    bodies = {"sent whole": json.dumps(whole).encode(), "by id": json.dumps(by_id).encode()}

    def timed(body: bytes) -> float:
        start = time.perf_counter()
        assert post(connection, "/predict", body)[0] == "200"
        return 1000 * (time.perf_counter() - start)

    medians = dict(zip(bodies, np.median([list(map(timed, bodies.values())) for _ in range(200)], axis=0), strict=True))
    with ThreadPoolExecutor(2) as pool:
        others = [pool.submit(post, HTTPConnection("127.0.0.1", port), "/predict", long) for _ in range(10)]
        beside = []
        while not all(other.done() for other in others):
            beside.append(timed(bodies["by id"]))
    return medians | {f"by id, beside histories of {LONG_HISTORY:,}": np.median(beside)}


def call(caller: int, port: int, deadline: float, whole: dict[str, Any]) -> list[tuple[float, str, Any]]:
    """Posts an answer, then asks about its student. Each request's time, outcome, and key or version."""
    connection, calls = HTTPConnection("127.0.0.1", port, timeout=60), []
    for number in count():
        student, key = f"added {1 + (caller * 7919 + number * 104_729) % 100_000}", f"{caller}-{number}"
        answer = whole["history"][number % HISTORY] | {"student": student, "id": key}
        asked = {"student": student, "candidates": whole["candidates"]}
        for path, body in (("/answers", {"answers": [answer]}), ("/predict", asked)):
            outcome, found = post(connection, path, json.dumps(body).encode())
            calls.append((time.monotonic(), outcome, outcome == "200" and found.get("model_version", key)))
            time.sleep(1 if outcome != "200" else 0)
        if time.monotonic() > deadline:
            break
    return calls


def workers(server: psutil.Process) -> list[psutil.Process]:
    return [child for child in server.children() if child.status() != "zombie" and "spawn_main" in str(child.cmdline())]


def main(workspace: Path = Path(), seconds: float = 300, students: int = 1_000_000) -> None:
    with TemporaryDirectory() as folder:
        root = shutil.copytree(workspace, Path(folder, "workspace"), ignore=shutil.ignore_patterns(".store", ".venv"))
        table, file = read_parquet(root / paths.TABLE), fill_store(root, students)
        whole, long = (
            json.loads(request_body(stretch(table, 0, HISTORY))),
            request_body(stretch(table, 0, LONG_HISTORY)),
        )
        with service(root, "champion", "--store") as (_, port):
            medians = latencies(port, whole, long)
        with (
            service(root, "champion", "--store", "--workers", "2") as (server, port),
            ThreadPoolExecutor(CALLERS) as pool,
        ):
            time.sleep(20)  # both workers are up
            start, memory = time.monotonic(), []
            callers = [pool.submit(call, caller, port, start + seconds, whole) for caller in range(CALLERS)]
            for tenth in range(1, 11):
                time.sleep(max(start + tenth * seconds / 10 - time.monotonic(), 0))
                if tenth == 2:
                    subprocess.run([KT, "promote", "--force", "--workspace", root], check=True)
                if tenth == 4:
                    workers(server)[0].kill()
                    killed = time.monotonic()
                else:
                    memory.append(max(worker.memory_info().rss for worker in workers(server)) / 1e6)
            calls = [one for caller in callers for one in caller.result()]
        with closing(sqlite3.connect(file)) as database:
            stored = {key for (key,) in database.execute(f"SELECT {KEY} FROM {ANSWERS} WHERE {KEY} IS NOT NULL")}
    outcomes, acknowledged = Counter(outcome for _, outcome, _ in calls), {key for *_, key in calls if type(key) is str}
    print(f"Median ms with {students:,} students: " + "; ".join(f"{name} {ms:.1f}" for name, ms in medians.items()))
    print(
        f"{len(calls) / seconds:.0f} requests a second: {dict(outcomes)}. {len(acknowledged):,} answers acknowledged."
    )
    print("MB of the largest worker: " + ", ".join(f"{size:.0f}" for size in memory))
    checks = {
        "asking by id is no slower": medians["by id"] <= medians["sent whole"],
        "no acknowledged answer is lost": acknowledged <= stored,
        "both versions answered": len({version for *_, version in calls if type(version) is int}) == 2,
        "only the kill broke requests": all(
            abs(when - killed) < 3 for when, outcome, _ in calls if outcome == "broken"
        ),
        "no other error": outcomes.keys() <= {"200", "clean 503", "broken"},
        "memory is flat after the promotion": memory[-1] <= MEMORY_NOISE * memory[2],
    }
    print("\n".join(f"{'ok' if holds else 'MISSED'}: {check}" for check, holds in checks.items()))
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    typer.run(main)
