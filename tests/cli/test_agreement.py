"""Every way to predict gives what `evaluate` wrote, for every model, on a log with times and behaviour columns."""

import json
from dataclasses import replace

import mlflow
import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient
from polars.testing import assert_frame_equal

from ktflow.kt_models import model_names
from ktflow.registry.loading import load_tracer, version_files
from ktflow.service.app import create_app
from ktflow.service.champion import Champion

LATER = "2030-01-01"
QUERY = ["student", "question", "concepts", "time", "device"]


def as_json(frame):
    return json.loads(frame.write_json())


def as_csv(frame, path):
    frame.with_columns(pl.col("concepts").list.join("|")).drop("position", strict=False).write_csv(path)
    return path


def held_out(run, name):
    """Four held-out students' rows, and the `p` that `evaluate` wrote for each."""
    written = pl.read_parquet(run.models[name].folder.parent / "predictions.parquet")
    students = written.filter(position=10)["student"].head(4).implode()
    log = pl.read_parquet(run.table).filter(pl.col("student").is_in(students))
    return log, log.join(written, on=["student", "position"], maintain_order="left")["p"]


def assert_close(found, expected):
    np.testing.assert_allclose(np.asarray(found), np.asarray(expected), rtol=0, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Fewer than")
@pytest.mark.parametrize("name", model_names())
def test_all_interfaces_agree(name, run_of_every_model, new_store, kt_here, tmp_path):
    run = replace(run_of_every_model, models={name: run_of_every_model.models[name]})
    store = new_store(run)
    log, expected = held_out(run, name)
    is_last = log["student"].is_last_distinct()
    history, candidates, last_p = log.filter(~is_last), log.filter(is_last).select(QUERY), expected.filter(is_last)

    stored = [store.database, *(path for path in (store.root / "mlruns").rglob("*") if path.is_file())]
    assert not [path for path in stored if b"pupil-no-" in path.read_bytes()]

    tracer = load_tracer(store.root)
    assert {"hint_count": "outcome", "device": "context"}.items() <= tracer.columns.items()
    assert_close(tracer.score(log.to_pandas())["p"], expected)
    assert_close(tracer.predict(history, candidates)["p"], last_p)

    out = ("--out", tmp_path / "out.parquet", "--workspace", store.root)
    kt_here("score", as_csv(log, tmp_path / "log.csv"), *out)
    assert_close(pl.read_parquet(out[1])["p"], expected)
    from_history = ("--history", as_csv(history, tmp_path / "history.csv"))
    kt_here("predict", *from_history, "--candidates", as_csv(candidates, tmp_path / "next.csv"), *out)
    assert_close(pl.read_parquet(out[1])["p"], last_p)
    kt_here("mastery", *from_history, *out, "--at", LATER)
    mastery = pl.read_parquet(out[1])
    assert_frame_equal(mastery, tracer.mastery(history, LATER))
    kt_here("recommend", *from_history, *out, "--target", 0.6)
    chosen = pl.read_parquet(out[1])
    assert len(chosen)
    assert_frame_equal(chosen, tracer.recommend(history, target=0.6))

    with version_files(store, store.find("champion")) as folder:
        model = mlflow.pyfunc.load_model(str(folder))
    assert_close(model.predict(log.to_pandas())["p"], expected)
    asked = pl.concat([history, candidates], how="diagonal")
    assert_close(model.predict(asked.to_pandas())["p"].tail(4), last_p)

    with TestClient(create_app(Champion(store, "champion"))) as service:
        for student, p in zip(candidates["student"], last_p, strict=True):
            request = {"history": as_json(history.filter(student=student))}
            known = service.post("/mastery", json=request | {"at": LATER}).json()["mastery"]
            offered = service.post("/recommend", json=request | {"target": 0.6}).json()["recommendations"]
            assert [row["question"] for row in offered] == chosen.filter(student=student)["question"].to_list()
            assert_close([row["mastery"] for row in known], mastery.filter(student=student)["mastery"])
            request["candidates"] = as_json(candidates.filter(student=student))
            assert_close(service.post("/predict", json=request).json()["predictions"][0]["p"], p)


@pytest.mark.slow
def test_mlflow_models_serve_agrees(two_versions, good_run, start_server):
    log, expected = held_out(good_run, "dkt")
    command = ["mlflow", "models", "serve", "-m", "models:/knowledge-tracer/2", "--env-manager", "local"]
    with start_server(*command, MLFLOW_TRACKING_URI=two_versions.uri) as server:
        rows = server.post("/invocations", json={"dataframe_records": as_json(log)}).json()["predictions"]
        assert_close([row["p"] for row in rows], expected)
        refusal = server.post("/invocations", json={"dataframe_records": [{"question": "q1", "correct": 1}]})
        assert refusal.status_code == 400 and "needs a `student` column" in refusal.text
