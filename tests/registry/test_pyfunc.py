import mlflow
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ktflow.registry.loading import load_tracer, version_files


@pytest.fixture(scope="module")
def model(two_versions):
    with version_files(two_versions, two_versions.find(2)) as folder:
        return mlflow.pyfunc.load_model(str(folder))


@pytest.fixture(scope="module")
def tracer(two_versions):
    return load_tracer(two_versions.root, 2)


@pytest.fixture(scope="module")
def log(good_run):
    return pl.read_parquet(good_run.table).filter(pl.col("position") < 8).head(24)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(order=st.permutations(range(24)), blank=st.sampled_from([None, np.nan, ""]))
def test_answers_and_candidates_come_back_in_any_order_given(model, tracer, log, order, blank):
    asked = log["position"] >= 6
    expected = np.empty(len(log))
    expected[~asked] = tracer.score(log.filter(~asked))["p"]
    expected[asked] = tracer.predict(log.filter(~asked), log.filter(asked))["p"]
    frame = log.to_pandas()
    frame["correct"] = [blank if is_asked else correct for is_asked, correct in zip(asked, log["correct"], strict=True)]
    result = model.predict(frame.iloc[order])
    assert result.index.tolist() == order
    np.testing.assert_allclose(result["p"], expected[order], atol=1e-5)


def test_a_row_a_concept_is_one_prediction(model):
    merged = pd.DataFrame({"student": "s", "question": ["q1", "q2"], "concepts": ["a|b", "b"], "correct": [1, 0]})
    repeated = merged.assign(order=[5, 6], concepts=merged["concepts"].str.split("|")).explode("concepts")
    np.testing.assert_allclose(model.predict(repeated)["p"], model.predict(merged)["p"].iloc[[0, 0, 1]], atol=1e-6)


def test_candidates_alone_and_no_rows_at_all(model, log):
    alone = model.predict(pd.DataFrame({"student": "new", "question": ["q1", "unseen"], "correct": None}))
    assert alone["p"].between(0.01, 0.99).all()
    assert model.predict(log.clear().to_pandas()).empty


@pytest.mark.parametrize("column", ["student", "correct"])
def test_a_missing_column_is_named(model, log, column):
    with pytest.raises(mlflow.MlflowException, match=f"needs a `{column}` column"):
        model.predict(log.drop(column).to_pandas())
