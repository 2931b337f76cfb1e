import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx
import psutil
import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from ktflow.service.app import create_app
from ktflow.service.champion import Champion
from ktflow.service.load import LONG_CAPACITY, LONG_ROWS
from tests.fixtures.databases import execute

SHORT = {"history": [{"question": "q1", "correct": 1}], "candidates": [{"question": "never seen"}]}
LONG = SHORT | {"history": SHORT["history"] * (LONG_ROWS + 1)}


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


@pytest.fixture
def held(two_versions, monkeypatch):
    """A champion whose long predictions wait for `release`, so that the test decides what is in hand."""
    champion, release = Champion(two_versions, "2"), threading.Event()
    predict = champion.current.tracer.predict

    def waiting(history, candidates):
        assert len(history) < LONG_ROWS or release.wait(60)
        return predict(history, candidates)

    monkeypatch.setattr(champion.current.tracer, "predict", waiting)
    yield champion, release
    release.set()


@pytest.mark.parametrize(("capacity", "taken", "short"), [(32, LONG_CAPACITY, 200), (2, 2, 503)])
def test_long_requests_hold_up_no_short_one_and_beyond_capacity_get_503(held, eventually, capacity, taken, short):
    champion, release = held
    with TestClient(create_app(champion, capacity=capacity)) as client, ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(client.post, "/predict", json=LONG) for _ in range(taken + 2)]
        try:
            eventually(lambda: sum(call.done() for call in calls) == 2)
            assert client.post("/predict", json=SHORT).status_code == short and client.get("/health").is_success
        finally:
            release.set()
        answers = [call.result() for call in calls]
        assert sorted(answer.status_code for answer in answers) == [200] * taken + [503] * 2
        assert {answer.headers.get("retry-after") for answer in answers} == {None, "1"}
        assert client.post("/predict", json=SHORT).is_success


def test_metrics_and_logs_count_requests_and_quote_none(two_versions, caplog):
    with (
        TestClient(create_app(Champion(two_versions, "2"), "secret")) as client,
        caplog.at_level("INFO", "uvicorn.error"),
    ):
        assert client.get("/metrics").status_code == 401
        client.headers["Authorization"] = "Bearer secret"
        client.post("/predict?student=ada", json=SHORT)
        client.post("/predict", json={"student": "ada", "candidates": []})
        client.get("/students/ada")
        found = samples(client)
        logged = [record.getMessage() for record in caplog.records if record.name == "uvicorn.error"]
        assert "ada" not in client.get("/metrics").text + "".join(logged)
    assert [line.split()[:2] for line in logged] == [["/predict", "200"], ["/predict", "422"], ["other", "404"]]
    assert found["ktflow_requests_total", "/predict", "200"] == found["ktflow_requests_total", "/predict", "422"] == 1
    assert found["ktflow_request_seconds_count", "/predict"] == 2 and found["ktflow_model_version",] == 2
    assert found["ktflow_questions_total", "true"] == found["ktflow_questions_total", "false"] == 1


@pytest.mark.slow
def test_workers_lose_no_answer_to_a_kill_follow_a_promotion_and_drain(store, start_server, kt_here, eventually):
    numbers, acknowledged, stop = count(), [], threading.Event()
    with (
        start_server("ktflow.cli", "serve", "--workers", 2, "--store", "--workspace", store.root) as service,
        ThreadPoolExecutor(4) as pool,
    ):

        def call(path, body):
            return httpx.post(service.base_url.join(path), json=body, trust_env=False, timeout=60)

        def workers():
            children = psutil.Process(service.process.pid).children()
            return [child for child in children if child.status() != "zombie" and "spawn_main" in str(child.cmdline())]

        def post_until_stopped():
            failures = 0
            while not stop.is_set():
                answer = {"student": "ada", "id": next(numbers), "question": "q1", "correct": 1}
                try:
                    call("/answers", {"answers": [answer]}).raise_for_status()
                    acknowledged.append(str(answer["id"]))
                except httpx.TransportError:
                    failures += 1
                time.sleep(0.02)
            return failures

        callers = [pool.submit(post_until_stopped) for _ in range(3)]
        try:
            eventually(lambda: len(acknowledged) > 30)
            (victim := workers()[0]).kill()
            kt_here("promote", "--force", "--workspace", store.root)
            eventually(lambda: len(now := workers()) == 2 and victim not in now)
            eventually(lambda: all(call("/predict", SHORT).json()["model_version"] == 2 for _ in range(10)))
        finally:
            stop.set()
        assert sum(caller.result() for caller in callers) <= len(callers)
        assert samples(service)["ktflow_requests_total", "/answers", "200"] >= len(acknowledged) - len(callers)

        very_long = SHORT | {"history": [{"question": f"q{row % 30}", "correct": row % 2} for row in range(90_000)]}
        in_hand = pool.submit(call, "/predict", very_long)
        time.sleep(1)
        os.kill(service.process.pid, signal.SIGTERM)
        assert in_hand.result().status_code == 200 and service.process.wait(60) == 0
    stored = execute(
        f"sqlite:///{store.root}/.store/answers.db", "SELECT ktflow_key FROM ktflow_answers WHERE student = 'ada'"
    )
    assert set(acknowledged) <= {key for (key,) in stored}
