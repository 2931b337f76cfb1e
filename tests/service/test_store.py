"""Asking by student."""

import json
import random

import polars as pl
import pytest
from fastapi.testclient import TestClient

from ktflow.errors import UserError
from ktflow.service.app import create_app
from ktflow.service.champion import Champion
from ktflow.service.startup import open_answer_store
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.stage import ingest

ROUTES = {"/predict": {"candidates": [{"question": "q2"}, {"question": "q7"}]}, "/mastery": {}, "/recommend": {}}
ANSWER = {"student": "ada", "id": "1", "question": "q1", "correct": 1}


@pytest.fixture
def answers(store, database):
    (store.root / "params.yaml").write_text(json.dumps({"store": database}))
    opened = open_answer_store(store.root)
    yield opened
    opened.close()


@pytest.fixture
def client(store, answers):
    with TestClient(create_app(Champion(store, "2"), store=answers)) as client:
        yield client


def rows_of(log, student):
    return json.loads(log.filter(student=student).drop("student").write_json())


def assert_same(client, student, history):
    for route, more in ROUTES.items():
        by_id, whole = (client.post(route, json=given | more) for given in ({"student": student}, {"history": history}))
        assert by_id.status_code == 200 and by_id.json() == whole.json()


def post(client, *rows):
    return client.post("/answers", json={"answers": rows})


def test_asking_by_student_equals_sending_the_history(client, school_log):
    known = rows_of(school_log, "pupil-no-3")
    assert_same(client, "pupil-no-3", known)
    assert_same(client, "nobody yet", [])
    later = {"question": "q5", "correct": "wrong", "time": "2030-01-01T09:00:00+01:00", "hint_count": 2}
    assert post(client, later | {"student": " pupil-no-3"}).json() == {"stored": 1, "forgotten": 0}
    known = [row | {"time": row["time"].replace(" ", "T").removesuffix("Z") + "Z"} for row in known]
    assert_same(client, "pupil-no-3", [*known, later])


@pytest.mark.parametrize("with_ids", [True, False])
def test_late_answers_take_their_place_and_retried_ones_count_once(client, school_log, with_ids):
    history = rows_of(school_log, "pupil-no-4")
    posted = [row | {"student": 12} | ({"id": number} if with_ids else {}) for number, row in enumerate(history)]
    sent = random.Random(0).sample(posted + posted[::3], len(posted) + len(posted[::3]))
    for start in range(0, len(sent), 7):
        assert post(client, *sent[start : start + 7]).status_code == 200
    assert_same(client, "12", history)


def test_answers_without_times_keep_their_turn_and_an_id_corrects_its_answer(client):
    history = [{"question": f"q{number}", "correct": number % 2} for number in range(6)]
    for number, row in enumerate(history):
        post(client, row | {"student": "ada", "id": f"z{9 - number}"})
    history[2]["correct"] = 1
    post(client, history[2] | {"student": "ada", "id": "z7"})
    assert_same(client, "ada", history)


def test_an_answer_from_the_table_can_be_sent_again_or_corrected(client, school_log):
    history = rows_of(school_log, "pupil-no-3")
    history[2]["correct"] = 1 - history[2]["correct"]
    post(client, *(row | {"student": "pupil-no-3"} for row in history[:4]))
    assert_same(client, "pupil-no-3", history)


def test_a_bad_answer_stores_none_of_its_request(client):
    for spoilt in (
        {"correct": 7},
        {"time": "soon"},
        {"time": "2999-01-01"},
        {"id": None},
        {"student": " "},
        {"hint_count": "many"},
    ):
        assert post(client, ANSWER | {"id": "2"}, ANSWER | spoilt).status_code == 422, spoilt
    assert post(client, ANSWER | {"id": "2"}, ANSWER | {"question": "a\0b"}).status_code == 422
    assert_same(client, "ada", [])
    assert client.post("/mastery", json={"student": "ada", "history": []}).status_code == 422


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_whatever_is_stored_leaves_its_student_answerable(client):
    times = [0, -1, 1.5, 1e11, 9e12, 1e15, 1e18, "0001-01-01", "9999-12-31 23:59:59", "12:30", True, ""]
    odd = [{"time": time} for time in times] + [{"concepts": value} for value in ("", [], [None], "a|b", ["a|b", 7])]
    odd += [{"hint_count": 1e300}, {"hint_count": "NA"}, {"bundle": 3}, {"device": 1.5}, {"question": "'=1"}]
    for number, row in enumerate(odd):
        assert post(client, ANSWER | {"id": number} | row).status_code in (200, 422)
        assert client.post("/mastery", json={"student": "ada"}).status_code == 200, row
    assert client.post("/predict", json={"student": "ada"} | ROUTES["/predict"]).status_code == 200


def test_a_run_reads_the_store_as_the_table_and_what_was_posted(client, store, answers, tmp_path):
    table = pl.read_parquet(store.table)
    post(client, ANSWER | {"time": "2030-01-01"})
    ingest(answers.url, tmp_path / "read.parquet", LogOptions(table="ktflow_log", context=["device"]))
    read = pl.read_parquet(tmp_path / "read.parquet")
    assert read.filter(pl.col("student") != "ada").select(table.columns).equals(table)
    assert read.filter(student="ada")["concepts"].item().equals(table.filter(question="q1")["concepts"][0])


def test_an_undated_log_comes_back_with_two_tries_at_a_question_apart(store, database, school_log, tmp_path):
    log = school_log.drop("time", "request_id").with_row_index()
    retagged = log.gather_every(500).with_columns(concepts=pl.lit("another"))
    twice = pl.concat([log, retagged]).sort("index", maintain_order=True).drop("index")
    twice.with_row_index("order").write_csv(tmp_path / "log.csv")
    ingest(tmp_path / "log.csv", store.table, LogOptions(repeats="keep"))
    (store.root / "params.yaml").write_text(json.dumps({"store": database}))
    open_answer_store(store.root).close()
    ingest(database, tmp_path / "read.parquet", LogOptions(table="ktflow_log"))
    table = pl.read_parquet(store.table)
    assert len(table) == len(twice) and pl.read_parquet(tmp_path / "read.parquet").select(table.columns).equals(table)


def test_a_forgotten_student_is_erased_and_stays_out(client, answers):
    body = {"students": ["pupil-no-77"]}
    before = client.post("/mastery", json={"student": "pupil-no-77"}).json()
    assert client.post("/forget", json=body).json()["erased"] is False
    assert client.post("/mastery", json={"student": "pupil-no-77"}).json() == before
    assert client.post("/forget", json=body | {"yes": True}).status_code == 202
    assert post(client, ANSWER, ANSWER | {"student": "pupil-no-77"}).json() == {"stored": 1, "forgotten": 1}
    assert_same(client, "pupil-no-77", [])
    for path in answers.file.parent.glob("my *") if answers.file else []:
        assert b"pupil-no-77" not in path.read_bytes()


def test_without_a_store_or_a_table_the_message_says_what_to_do(two_versions, tmp_path):
    with TestClient(create_app(Champion(two_versions, "2"))) as client:
        assert "--store" in client.post("/mastery", json={"student": "ada"}).text
        assert post(client, ANSWER).status_code == 404
    with pytest.raises(UserError, match="dvc pull"):
        open_answer_store(tmp_path)
