"""The same rows give the same table as a file, as a frame, as a request to the service and as one to MLflow."""

import json

import mlflow
import pandas as pd
import polars as pl
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from ktflow.kt_models.tracer import tracer as tracer_module
from ktflow.kt_models.tracer.mastery import tracer as mastery_module
from ktflow.registry.loading import version_files
from ktflow.service.app import create_app
from ktflow.service.champion import Champion
from ktflow.tasks.ingest.options import LogOptions
from tests.fixtures.logs import read_log

SPELLINGS = {
    "order": [[1, 2, 10], [2**60, 2**60 + 1, 2**60 + 2], ["a9", "a10", "b1"], [1.5, 2, None]],
    "time": [
        [1_700_000_000, 1_700_000_060, None],
        [1_700_000_000_000, 1_700_000_000_500],
        ["2024-01-31T10:00:00Z", "2024-01-31T12:00:00+02:00", "2024-01-31 11:00"],
        ["31/01/2024 10:00", "13/02/2024 09:00"],
    ],
    "question": [["q1", " q1 ", "q2"], [7, 8], ["é", "e\u0301", "007"]],
    "concepts": [["a", "b", "b|a", " a | c\\|d", "NA", None], [["a"], ["b", "a"], ["c|d"], []], [3, 4]],
    "correct": [[0, 1], [True, False], ["Yes", "incorrect"], [1.0, 0.0, 0.5]],
    "hint_count": [[0, 2, None], ["1,200", "3.5", "n/a"]],
    "bundle": [["x", "y", None], [1, 2]],
}


@st.composite
def logs(draw):
    """One student's rows, full of ties and repeats, with each column spelt in one way."""
    names = [
        "question",
        "correct",
        *draw(st.sets(st.sampled_from(["order", "time", "concepts", "hint_count", "bundle"]))),
    ]
    columns = {name: st.sampled_from(draw(st.sampled_from(SPELLINGS[name]))) for name in sorted(names)}
    return draw(st.lists(st.fixed_dictionaries({"student": st.just("s"), **columns}), min_size=1, max_size=8))


@pytest.fixture(scope="module")
def reading(two_versions):
    return Champion(two_versions, "2").current.tracer.reading


@pytest.fixture(scope="module")
def doors(two_versions):
    """Each takes rows, and returns the table that reached the model."""
    champion, tables, read = Champion(two_versions, "2"), [], tracer_module.read_history
    with version_files(two_versions, champion.current.version) as folder:
        through_mlflow = mlflow.pyfunc.load_model(str(folder))

    def watched(call):
        def door(rows):
            tables.clear()
            call(rows)
            return tables[0][0]

        return door

    with TestClient(create_app(champion)) as service, pytest.MonkeyPatch.context() as patch:
        for module in (tracer_module, mastery_module):
            patch.setattr(module, "read_history", lambda *given: tables.append(read(*given)) or tables[-1])
        yield {
            "dicts": watched(champion.current.tracer.score),
            "pandas": watched(lambda rows: champion.current.tracer.mastery(pd.DataFrame(rows))),
            "service": watched(lambda rows: service.post("/mastery", json={"history": rows}).raise_for_status()),
            "mlflow": watched(lambda rows: through_mlflow.predict(pd.DataFrame(rows))),
        }


@settings(derandomize=True, max_examples=120, deadline=None)
@given(logs())
def test_every_door_gives_the_table_of_a_file(doors, reading, tmp_path_factory, rows):
    file = tmp_path_factory.getbasetemp() / "rows.jsonl"
    file.write_text("\n".join(map(json.dumps, rows)))
    expected = read_log(file, LogOptions(), reading).drop("student")
    for door in doors.values():
        assert_frame_equal(door(rows).drop("student"), expected, check_column_order=False)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(logs(), st.randoms(use_true_random=False))
def test_each_row_is_scored_as_the_interaction_that_it_became(good_run, rows, random):
    rows = pl.DataFrame([row | {"student": random.choice("ab")} for row in rows], strict=False)
    scored = tracer_module.Tracer.load(good_run.models["dkt"].folder).score(rows)
    assert scored["student"].equals(rows["student"])
    assert scored["question"].equals(rows["question"].cast(pl.String).str.strip_chars().str.normalize("NFC"))
