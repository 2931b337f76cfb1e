import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ktflow.registry.loading import version_files
from ktflow.registry.moves import move_champion
from ktflow.registry.version import TRACER_FOLDER
from ktflow.service.champion import Champion

REQUEST = {"history": [{"question": "q1", "correct": 1}], "candidates": [{"question": "q2"}]}


def weights(store, number):
    with version_files(store, store.find(number)) as folder:
        return folder / TRACER_FOLDER / "weights.safetensors"


def test_a_champion_that_failed_to_load_is_tried_again(store, monkeypatch):
    monkeypatch.setattr("ktflow.service.champion.RETRY_SECONDS", 0)
    champion, whole = Champion(store, "champion"), weights(store, 2).read_bytes()
    weights(store, 2).write_bytes(whole[:100])
    move_champion(store, 2, "promote", "")
    champion.refresh()
    assert champion.current.version.number == 1 and "version 2" in champion.problem
    weights(store, 2).write_bytes(whole)
    champion.refresh()
    assert champion.current.version.number == 2 and champion.problem is None


@pytest.mark.slow
def test_the_service_follows_the_champion_and_drops_no_request(store, start_server, kt_here, eventually):
    here, stop = ("--workspace", store.root), threading.Event()
    with start_server("ktflow.cli", "serve", *here) as service, ThreadPoolExecutor(2) as pool:

        def call_until_stopped():
            answers = set()
            while not stop.is_set():
                body = service.post("/predict", json=REQUEST).raise_for_status().json()
                answers.add((body["model_version"], body["predictions"][0]["p"]))
            return answers

        callers = [pool.submit(call_until_stopped) for _ in range(2)]
        try:
            kt_here("promote", *here)
            eventually(lambda: service.get("/health").json()["model_version"] == 2)
            weights(store, 1).write_bytes(b"damaged")
            kt_here("rollback", *here)
            eventually(lambda: service.get("/health").json()["status"] == "stale")
            assert service.post("/predict", json=REQUEST).json()["model_version"] == 2
        finally:
            stop.set()
        answers = set().union(*(caller.result() for caller in callers))
        assert sorted(version for version, _ in answers) == [1, 2] and len({p for _, p in answers}) == 2

        again = ["serve", "--model", "2", "--port", str(service.base_url.port), *here]
        second = subprocess.run([sys.executable, "-m", "ktflow.cli", *again], capture_output=True, text=True)
        assert second.returncode == 1 and "Choose another --port" in second.stderr
