import json

import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

from ktflow.errors import UserError
from ktflow.service import schemas
from ktflow.service.access import require_token_beyond_loopback
from ktflow.service.app import create_app
from ktflow.service.champion import Champion

ANSWER, CANDIDATE = {"question": "q1", "correct": 1}, {"question": "q2"}


@pytest.fixture(scope="module")
def champion(two_versions):
    return Champion(two_versions, "2")


@pytest.fixture(scope="module")
def client(champion):
    with TestClient(create_app(champion)) as client:
        yield client


def post(client, history=(ANSWER,), candidates=(CANDIDATE,)):
    body = json.dumps({"history": history, "candidates": candidates})
    return client.post("/predict", content=body, headers={"content-type": "application/json"})


def chance(client, *history):
    return post(client, history).json()["predictions"][0]["p"]


def test_predict_answers_each_candidate_in_order(client):
    candidates = [CANDIDATE, {"question": "never seen", "concepts": ["nor this"]}, CANDIDATE]
    body = post(client, candidates=candidates).json()
    assert body["model_version"] == 2
    assert [list(row) for row in body["predictions"]] == [["question", "p"]] * 3
    assert [row["question"] for row in body["predictions"]] == ["q2", "never seen", "q2"]
    assert post(client, candidates=[]).json()["predictions"] == []


@pytest.mark.parametrize("history", [[], [ANSWER]])
def test_mastery_and_recommendations_are_the_tracers(client, champion, history):
    tracer = champion.current.tracer
    assert client.post("/mastery", json={"history": history}).json()["mastery"] == (
        tracer.mastery(history).drop("student").to_dicts()
    )
    found = client.post("/recommend", json={"history": history, "count": 3, "target": 0.5}).json()["recommendations"]
    assert len(found) == 3 and found == tracer.recommend(history, 3, 0.5).drop("student").to_dicts()


def test_recommendations_keep_to_a_pool_and_say_when_they_run_short(client, champion):
    def ask(**options):
        return client.post("/recommend", json={"history": [], "count": 2, **options})

    full = ask().json()
    first = full["recommendations"][0]
    assert full["note"] is None
    short = ask(among=[first["question"]]).json()
    assert len(short["recommendations"]) == 1 and "Fewer than 2 questions fit" in short["note"]
    assert ask(among=[]).json()["recommendations"] == []
    others = ask(exclude=[{"concept": first["concept"]}, 7]).json()["recommendations"]
    assert others and first["concept"] not in [row["concept"] for row in others]
    new = ask(among=[{"question": "new", "concepts": [first["concept"]]}]).json()["recommendations"]
    assert [(row["question"], row["concept"]) for row in new] == [("new", first["concept"])]
    for mistake in ({"at": "soon"}, {"among": "q1"}, {"among": [{"unit": 3}]}):
        assert ask(**mistake).status_code == 422


def test_a_time_means_the_same_in_every_spelling(client):
    def after_a_day(*times):
        return chance(client, *({**ANSWER, "time": time} for time in times))

    expected = after_a_day("2024-01-01T00:00:00Z", "2024-01-02T00:00:00Z")
    assert after_a_day("2024-01-01T02:00:00+02:00", "2024-01-02 00:00:00") == expected
    assert after_a_day(1704067200, 1704153600000) == expected


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        ({"question": "q1"}, "correct"),
        ({**ANSWER, "correct": 2}, "correct"),
        ({**ANSWER, "correct": float("nan")}, "correct"),
        ({**ANSWER, "question": [7]}, "question"),
        ({**ANSWER, "time": "yesterday"}, "time"),
        ({**ANSWER, "concepts": {"a": 1}}, "concepts"),
        ({**ANSWER, "hint_count": "many"}, "hint_count"),
        ({**ANSWER, "hint_count": [1]}, "hint_count"),
        ({**ANSWER, "student": "someone else"}, "student"),
    ],
)
def test_a_bad_request_names_its_field(client, answer, named):
    response = post(client, [{**ANSWER, "student": "one"}, answer])
    assert response.status_code == 422 and named in response.text


VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=4)
VALUES |= st.sampled_from(["0001-01-01T00:00:00+05:00", "9999-12-31T23:59:59-05:00", "\ud800", 10**400, [], ["", "a"]])
COLUMNS = ["question", "concepts", "time", "bundle", "position", "student", "hint_count", "device", "p", "\ud800"]
CHANGES = st.lists(st.dictionaries(st.sampled_from(COLUMNS), VALUES, max_size=2), max_size=3)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(CHANGES, CHANGES)
def test_any_request_gets_probabilities_or_a_refusal(client, history, candidates):
    response = post(client, [ANSWER | change for change in history], [CANDIDATE | change for change in candidates])
    assert response.status_code in (200, 422)
    assert all(0 < row["p"] < 1 for row in response.json().get("predictions", []))


def test_a_long_history_is_served_and_one_past_the_limits_is_refused(client):
    assert post(client, [ANSWER] * 20_000).status_code == 200
    for response in (
        post(client, [ANSWER] * (schemas.MAX_HISTORY + 1)),
        post(client, candidates=[CANDIDATE] * (schemas.MAX_CANDIDATES + 1)),
        post(client, [ANSWER | {"concepts": [str(number)]} for number in range(schemas.MAX_CONCEPTS_MET + 1)]),
    ):
        assert response.status_code == 422 and "at most" in response.text and len(response.text) < 1000
    assert client.post("/predict", content=b" " * (schemas.MAX_BODY_BYTES + 1)).status_code == 413


def test_health_and_openapi(client):
    assert client.get("/health").json() == {"status": "ok", "model_version": 2, "model": "dkt", "simulated": False}
    assert set(client.get("/openapi.json").json()["paths"]) == {
        "/predict",
        "/mastery",
        "/recommend",
        "/forget",
        "/health",
    }


def test_a_token_guards_every_prediction(champion):
    with TestClient(create_app(champion, "sesame")) as client:
        for path in ("/predict", "/mastery", "/recommend"):
            for headers in ({}, {"authorization": "Bearer sesam"}, {"authorization": "Basic sesame"}):
                assert client.post(path, json={"history": []}, headers=headers).status_code == 401
        assert client.post("/mastery", json={"history": []}, headers={"authorization": "Bearer sesame"}).is_success
        assert client.get("/health").is_success


def test_only_loopback_goes_without_a_token():
    for host in ("127.0.0.1", "localhost", "::1"):
        require_token_beyond_loopback(host, "")
    for host in ("0.0.0.0", "::", "", "example.test"):
        require_token_beyond_loopback(host, "sesame")
        with pytest.raises(UserError, match="KT_TOKEN"):
            require_token_beyond_loopback(host, "")
