from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from ktflow.interactions.table import Roles
from ktflow.kt_models.base.corpus import QUERIES, UNKNOWN_CONCEPT, UNKNOWN_QUESTION
from ktflow.kt_models.features.contrasts import CONTEXT, contrast_pairs
from ktflow.kt_models.features.featurizer import Featurizer, fit_featurizer
from ktflow.kt_models.features.vocabulary import count_tags, fit_vocabulary

TAGS = {"q1": ["add"], "q2": ["add", "carry"], "q10": ["carry"], "new": ["add"], "odd": ["unheard of"], "bare": []}


def log_of(student, answers, minutes=None, hints=None):
    questions, correct = zip(*answers, strict=True)
    return pl.DataFrame(
        {
            "student": student,
            "question": questions,
            "concepts": pl.Series([TAGS[question] for question in questions], dtype=pl.List(pl.String)),
            "correct": correct,
            "time": pl.Series(
                [datetime(2024, 1, 1) + timedelta(minutes=minute) for minute in minutes or range(len(answers))],
                dtype=pl.Datetime("ms"),
            ),
            "hints": [float(count) for count in hints or correct],
        }
    )


def fit(time_marks="answering"):
    """q1 is right 3 times in 4, q2 twice and q10 never."""
    log = pl.concat([log_of(str(n), [("q1", int(n > 0)), ("q2", n % 2), ("q10", 0)]) for n in range(4)])
    vocabulary = fit_vocabulary(count_tags(log.lazy()), log.with_columns(position=pl.int_range(12) % 3))
    roles = Roles({"hints": "outcome"}, time_marks)
    return fit_featurizer(log, np.repeat([1, 2, 3, 4], 3), vocabulary, roles, prior_answers=5, max_columns=9)[0]


def raw(featurizer, log, view=0):
    features, _ = featurizer.raw_features(featurizer.encode(log), np.full(len(log), view))
    return {feature.name: values for feature, values in features}


def test_the_record_counts_earlier_answers_overall_on_the_concepts_and_on_the_question():
    features = raw(fit(), log_of("s", [("q1", 1), ("q1", 0), ("q10", 1), ("q2", 1), ("q1", 1)]))
    assert np.expm1(features["answers"]) == pytest.approx([0, 1, 2, 3, 4])
    assert features["last_answer"].tolist() == [0, 1, -1, 1, 1]
    assert np.expm1(features["concept_right"]) == pytest.approx([0, 1, 0, 1, 2])
    assert features["concept_last_answer"].tolist() == [0, 1, 0, 0, 1]  # q2: wrong on one concept, right on the other
    assert np.expm1(features["question_wrong"]) == pytest.approx([0, 0, 0, 0, 1])
    assert np.expm1(features["question_steps_since"]) == pytest.approx([0, 1, 0, 0, 3])
    assert features["is_retry"].tolist() == [False, True, False, False, False]


def test_the_order_of_a_questions_concepts_does_not_matter():
    log = log_of("s", [("q2", 1), ("q2", 0), ("q2", 1)])
    respelt = log.with_columns(concepts=pl.Series([["add", "carry"], ["carry", "add", "add"], []]))
    np.testing.assert_equal(raw(fit(), respelt), raw(fit(), log))


def test_ids_are_neighbours_in_natural_order():
    features = raw(fit(), log_of("s", [("q1", 1), ("q2", 1), ("q10", 1), ("q1", 1)]))
    assert features["id_is_next"].tolist() == [False, True, True, False]


def test_difficulty_is_shrunk_towards_the_concepts_and_an_unseen_question_takes_theirs():
    overall = (5 + 1) / (12 + 2)
    add = (5 + 5 * overall) / (8 + 5)
    rate = 1 / (1 + np.exp(raw(fit(), log_of("s", [("q1", 1), ("new", 1), ("odd", 1)]))["difficulty"]))
    assert rate == pytest.approx([(3 + 5 * add) / (4 + 5), add, overall], abs=1e-6)


def test_a_view_leaves_out_its_own_students():
    log = log_of("s", [("q1", 1)])
    assert raw(fit(), log, view=1)["difficulty"] < raw(fit(), log)["difficulty"] < raw(fit(), log, view=2)["difficulty"]


@pytest.mark.parametrize(("time_marks", "minutes"), [("asking", [59, 150]), ("answering", [0, 120])])
def test_a_gap_that_includes_the_time_to_answer_is_seen_in_whole_hours(time_marks, minutes):
    features = raw(fit(time_marks), log_of("s", [("q1", 1)] * 3, minutes=[0, 59, 209]))
    assert np.expm1(features["gap"][1:]) / 60 == pytest.approx(minutes)
    assert np.expm1(features["last_gap"][2]) / 60 == pytest.approx(59)


def test_the_coefficients_of_an_outcome_rest_on_earlier_answers():
    featurizer, log = fit(), log_of("s", [("q1", 1), ("q1", 0), ("q1", 1)], hints=[0, 1, 1])
    first, second, _ = featurizer.encode(log).values["hints"]
    features = raw(featurizer, log)
    assert np.isnan(features["hints:when_right"][0])
    assert features["hints:when_right"][1:] == pytest.approx([first / 2, first / 3])
    assert features["hints:when_wrong"][1:] == pytest.approx([0, second / 3])


def test_the_unknown_is_marked_and_gives_finite_features(tmp_path):
    fit().save(tmp_path)
    featurizer, log = (
        Featurizer.load(tmp_path),
        log_of("s", [("new", 1), ("odd", 0), ("bare", 1)]).drop("time", "hints"),
    )
    sequences = featurizer.transform(featurizer.encode(log))
    assert set(sequences.question) == {UNKNOWN_QUESTION}
    assert sequences.concept_sets[sequences.concept_set][1:, 0].tolist() == [UNKNOWN_CONCEPT] * 2
    assert np.isfinite(sequences.features).all()


def test_contrasts_are_pairs_that_end_in_a_right_and_a_wrong_answer_then_ask_about_its_concept(good_run):
    featurizer = Featurizer.load(good_run.root / "features")
    rows = featurizer.encode(pl.read_parquet(good_run.table))
    pairs = contrast_pairs(featurizer, rows, np.zeros(len(rows), np.int64), np.random.default_rng(0))
    histories = np.split(np.arange(len(pairs)), pairs.offsets[1:-1])
    last_answer = list(featurizer.feature_scaling).index("last_answer")
    assert len(histories) > 1.8 * len(rows) / CONTEXT
    for right, wrong in zip(histories[::2], histories[1::2], strict=True):
        end = len(right) - QUERIES
        assert pairs.correct[[right[end - 1], wrong[end - 1]]].tolist() == [1, 0]
        assert np.array_equal(pairs.correct[right[: end - 1]], pairs.correct[wrong[: end - 1]])
        assert np.array_equal(pairs.question[right], pairs.question[wrong])
        assert pairs.visible[right].tolist() == [*range(end), *[end] * QUERIES]
        assert (pairs.features[right[end:], last_answer] > pairs.features[wrong[end:], last_answer]).all()
        assert set.intersection(*(set(pairs.concept_sets[pairs.concept_set[row]]) - {0} for row in right[end - 1 :]))
