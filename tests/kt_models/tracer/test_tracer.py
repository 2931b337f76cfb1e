"""What the Python class promises, for every model."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ktflow.errors import UserError

pytestmark = pytest.mark.filterwarnings("ignore:Fewer than")

QUERY = ["student", "question", "concepts", "time", "device"]


def assert_close(found, expected):
    np.testing.assert_allclose(np.asarray(found), np.asarray(expected), rtol=0, atol=1e-5)


def first_student(log):
    return log.filter(student=log["student"][0])


def test_a_candidate_depends_on_no_other_candidate_or_student(tracer, log):
    history, candidates = log.filter(pl.col("position") < 9), log.filter(pl.col("position") >= 9).select(QUERY)
    candidates = pl.concat([candidates, candidates.head(1).with_columns(student=pl.lit("new"))]).reverse()
    alone = [
        tracer.predict(history.filter(student=one["student"][0]), one)["p"][0] for one in candidates.iter_slices(1)
    ]
    together = tracer.predict(history, candidates)
    assert_close(together["p"], alone)
    assert together.drop("p").equals(candidates)
    assert_close(tracer.predict(history, candidates.tail(1))["p"], alone[-1:])


def test_a_candidates_own_outcomes_are_not_used(tracer, log):
    history, last = log.filter(pl.col("position") < 11), log.filter(position=11)
    told = last.with_columns(correct=1 - pl.col("correct"), hint_count=9.0, p=2.0)
    assert_close(tracer.predict(history, told)["p"], tracer.score(log).filter(position=11)["p"])


def test_what_the_model_never_saw_gets_a_sensible_probability(tracer, log):
    strangers = [
        {"question": "unseen", "concepts": [tracer.concepts[0]]},
        {"question": "unseen", "concepts": ["unseen"]},
        {"question": "untagged", "concepts": []},
        {"question": "q1", "device": "unseen"},
    ]
    own = first_student(log).drop("student")
    for history in ([], own, own.select("question", "correct"), [row | {"correct": 1} for row in strangers]):
        assert tracer.predict(history, strangers)["p"].is_between(0.05, 0.98).all()


def test_a_known_question_needs_no_tags(tracer, log):
    assert_close(tracer.score(log.drop("concepts"))["p"], tracer.score(log)["p"])
    assert_frame_equal(tracer.mastery(log.drop("concepts")), tracer.mastery(log))


def test_a_blank_column_is_the_same_as_none(tracer, log):
    optional = ["time", *tracer.columns]
    blank = log.with_columns(pl.lit(None).alias(name) for name in optional)
    assert_close(tracer.score(blank)["p"], tracer.score(log.drop(optional))["p"])


def test_mastery_over_time_is_the_mastery_of_each_beginning(tracer, log):
    history = first_student(log).drop("student")
    over_time = tracer.mastery_over_time(history, tracer.concepts)
    for position in (0, 5, 11):
        then = tracer.mastery(history.head(position + 1))
        assert then["concept"].to_list() == tracer.concepts
        assert_close(over_time.filter(position=position)["mastery"], then["mastery"])


def test_mastery_covers_new_students_and_unseen_concepts(tracer):
    assert tracer.mastery([])["attempts"].to_list() == [0] * len(tracer.concepts)
    found = tracer.mastery([{"question": "x", "concepts": "unseen", "correct": 1}, {"question": "y", "correct": 0}])
    assert found.filter(pl.col("attempts") > 0).select("concept", "attempts").rows() == [("unseen", 1)]
    assert found["mastery"].is_between(0.05, 0.98).all()


def test_results_do_not_depend_on_how_many_rows_go_at_once(tracer, log, monkeypatch):
    calls = (tracer.score, tracer.mastery, tracer.recommend)
    expected = [call(log) for call in calls]
    monkeypatch.setattr("ktflow.kt_models.tracer.mastery.tracer.ROWS_AT_ONCE", 5)
    for call, whole in zip(calls, expected, strict=True):
        assert_frame_equal(call(log), whole, abs_tol=1e-5)


def test_no_rows_in_gives_no_rows_out(tracer, log):
    for call in (tracer.score, tracer.mastery, tracer.recommend, lambda rows: tracer.predict(log, rows)):
        assert call(log.clear()).is_empty() and call(log.clear()).schema == call(log).schema


def test_a_recommendation_has_the_chance_that_predict_gives(tracer, log):
    chosen = tracer.recommend(log, target=0.6)
    assert len(chosen)
    assert_close(chosen["p"], tracer.predict(log, chosen.select("student", "question"))["p"])


def test_students_must_be_named_on_both_sides_or_neither(tracer, log):
    with pytest.raises(UserError, match="both the history and the candidates"):
        tracer.predict(log, [{"question": "q1"}])
