"""Whatever a request holds, the service and the MLflow model answer as for a log of JSON Lines, or refuse it."""

import json
from contextlib import suppress

import mlflow
import pandas as pd
import polars as pl
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st
from mlflow.pyfunc.scoring_server import infer_and_parse_data

from ktflow.errors import UserError
from ktflow.interactions.cells import json_as_text
from ktflow.registry.pyfunc import TracerModel
from ktflow.service.app import create_app
from ktflow.service.champion import Champion

pytestmark = pytest.mark.filterwarnings("ignore:Rows of the history")

ANSWER, CANDIDATE = {"student": "s", "question": "q1", "correct": 1}, {"student": "s", "question": "q2"}
# Values that belong in each column, of every type that JSON has.
MIXED = {
    "question": [12, 12.0, "12", "q1", 1.5, 2**64, 2**64 + 1],
    "concepts": [3, 3.0, "3|c1", [3.0, "c1"], [3, None], [], "", None],
    "correct": [1, 0.0, True, False, "yes", "0", 0.5],
    "time": [1_700_000_000, 1_700_090_000.5, "1700000060", 1_700_000_000_000_000_000, 20240131.0, None],
    "order": [1, 2.0, "3", 2.5, 2**60, 2**60 + 1, 2**64, 2**64 + 1, None],
    "bundle": [1, 1.0, "1", True, "x", None],
    "hint_count": [3, 0.5, True, False, "2", "n/a", None],
    "device": ["phone", 1, 1.0, True, None],
}
ODD = [
    *("\ud800", "\0", "a\x1fb", " ", "", "|", "[", "1e999", "0001-01-01T00:00:00+05:00", "9999-12-31T23:59:59-05:00"),
    *(None, True, -1, -1e9, 1e19, 1e308, -1e308, 1e-320, 2**63, -(2**63), 10**400, float("nan"), float("inf")),
    *([], [[]], [None], ["\ud800"], [1, "a", True], {}, {"\ud800": 1}),
]
NAMES = [*MIXED, "position", "student", "response_time", "p", "@line", "", "\0", "\ud800"]


@pytest.fixture(scope="module")
def champion(new_store, make_run, school_log):
    """Unlike `dkt`, it reads questions, times and other columns."""
    return Champion(new_store(make_run(school_log, models=["fused"], epochs=1)), "champion")


@pytest.fixture(scope="module")
def post(champion):
    with TestClient(create_app(champion), headers={"content-type": "application/json"}) as client:
        yield lambda path, body: client.post(path, content=body if isinstance(body, bytes) else json.dumps(body))


@pytest.fixture(scope="module")
def model(champion):
    model = TracerModel()
    model.tracer = champion.current.tracer
    return model


def as_a_log(rows):
    """The cells of a file of JSON Lines."""
    rows = json.loads(json.dumps(rows), parse_int=str, parse_float=lambda number: number.removesuffix(".0"))
    return pl.DataFrame([pl.Series(name, [json_as_text(row[name]) for row in rows], pl.String) for name in rows[0]])


@st.composite
def mixed_histories(draw):
    names = sorted(draw(st.sets(st.sampled_from(sorted(MIXED)), min_size=1, max_size=3)))
    changes = st.fixed_dictionaries({name: st.sampled_from(MIXED[name]) for name in names})
    return [ANSWER | change for change in draw(st.lists(changes, min_size=2, max_size=4))]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(mixed_histories())
def test_mixed_values_read_as_in_a_log(post, model, history):
    response = post("/predict", {"history": history, "candidates": [CANDIDATE]})
    frame = pd.DataFrame([*history, CANDIDATE], dtype=object)
    try:
        expected = model.tracer.predict(as_a_log(history), [CANDIDATE])["p"].item()
    except UserError:
        assert response.status_code == 422
        with pytest.raises(mlflow.MlflowException):
            model.predict(None, frame)
    else:
        assert response.json()["predictions"][0]["p"] == pytest.approx(expected, abs=1e-6)
        assert model.predict(None, frame)["p"].iloc[-1] == pytest.approx(expected, abs=1e-6)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.sampled_from(["/predict", "/mastery", "/recommend"]),
    st.sampled_from(NAMES),
    st.lists(st.sampled_from(ODD), min_size=1, max_size=2),
)
def test_odd_values_get_probabilities_or_a_refusal(post, model, path, name, values):
    history, candidate = [ANSWER | {name: value} for value in values], CANDIDATE | {name: values[0]}
    response = post(path, {"history": history} | ({"candidates": [candidate]} if path == "/predict" else {}))
    assert response.status_code in (200, 422)
    if response.is_success:
        rows, *_ = response.json().values()
        assert all(0 <= row.get("p", row.get("mastery")) <= 1 for row in rows)
    try:
        frame = pd.DataFrame([*history, candidate])
    except (UnicodeError, OverflowError):  # MLflow's server refuses these itself
        return
    with suppress(mlflow.MlflowException):
        assert model.predict(None, frame)["p"].dropna().between(0, 1).all()


@pytest.mark.parametrize(
    "body",
    [
        *(b"", b"null", b"[]", b"\xff", b'{"history": [{"question": "\xe9", "correct": 1}]}', b"[" * 100_000),
        *(b'{"history": %s}' % (b"[" * 500 + b"]" * 500), b'{"history": [], "\\ud800": 1}'),
        *(b'{"history": [], "count": %s}' % (b"9" * 5000), b'{"history": [], "target": NaN}'),
    ],
    ids=lambda body: repr(body[:30]),
)
def test_a_body_that_is_no_request_is_refused(post, body):
    assert post("/recommend", body).status_code in (400, 422)


def test_a_whole_float_is_the_same_id_and_a_rounded_one_is_refused(post, model):
    history = [ANSWER | {"student": 7}, ANSWER | {"student": "7"}]
    candidates = [{"student": 7.0, "question": question} for question in (12, 12.0, "12", 2**64)]
    found = post("/predict", {"history": history, "candidates": candidates}).json()["predictions"]
    assert [row["question"] for row in found] == ["12", "12", "12", str(2**64)]

    assert "last digits" in post("/predict", {"history": [], "candidates": [{"question": 2.0**60}]}).text
    with pytest.raises(mlflow.MlflowException, match="last digits"):  # the gap makes pandas round them
        model.predict(None, pd.DataFrame([ANSWER | {"order": 2**60}, ANSWER | {"order": 2**60 + 1}, CANDIDATE]))


def test_another_students_candidates_are_refused(post):
    response = post("/predict", {"history": [ANSWER], "candidates": [CANDIDATE | {"student": "other"}]})
    assert response.status_code == 422 and "more than one student" in response.text


def test_the_mlflow_model_passes_over_unused_columns_and_refuses_a_doubled_one(model):
    frame = pd.DataFrame([ANSWER, CANDIDATE])
    expected = model.predict(None, frame)
    assert model.predict(None, frame.assign(notes=[{"a": 1}, [1]]).join(pd.DataFrame([1, 2]))).equals(expected)
    assert model.predict(None, frame.set_index("student"))["p"].tolist() == expected["p"].tolist()
    with pytest.raises(mlflow.MlflowException, match="two columns named `question`"):
        model.predict(None, frame[["student", "question", "question", "correct"]])


@pytest.mark.parametrize("shape", ["dataframe_records", "inputs", "instances"])
def test_each_shape_of_an_mlflow_request_reads_alike(model, shape):
    rows = [ANSWER | {"question": 12.0, "concepts": ["c1"]}, CANDIDATE | {"correct": None, "concepts": ["c2"]}]
    expected = model.tracer.predict(as_a_log(rows[:1]), as_a_log(rows[1:]))["p"].item()
    parsed = infer_and_parse_data({shape: rows})
    assert model.predict(None, parsed)["p"].iloc[-1] == pytest.approx(expected, abs=1e-6)
