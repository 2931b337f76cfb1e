"""What mastery promises. Its accuracy is tested on real logs."""

from dataclasses import replace
from datetime import date, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from ktflow.errors import UserError
from ktflow.kt_models.tracer.mastery.model import MasteryModel
from ktflow.kt_models.tracer.tracer import Tracer

START = datetime(2025, 1, 1)


def practice_log(forgets):
    """Each concept is learnt in one sitting, and met again after a day or a season. The chance is then 0.9 or 0.45."""
    random, rows = np.random.default_rng(0), []
    for student in range(300):
        for concept in range(4):
            days = random.choice([1, 100])
            chances = [0.4, 0.6, 0.8, 0.9, 0.9, 0.45 if forgets and days > 1 else 0.9]
            for step, (question, chance) in enumerate(zip(random.permutation(12), chances, strict=False)):
                time = START + timedelta(days=int(days) * (step == 5), hours=concept, minutes=step)
                rows.append(
                    (f"s{student}", f"q{concept}-{question}", f"k{concept}", int(random.random() < chance), time)
                )
    return pl.DataFrame(rows, ["student", "question", "concepts", "correct", "time"], orient="row")


@pytest.fixture(scope="module")
def forgetful(make_run):
    return Tracer.load(make_run(practice_log(forgets=True), epochs=1, context=[]).models["dkt"].folder)


@pytest.fixture(scope="module")
def school(good_run):
    return Tracer.load(good_run.models["dkt"].folder)


def answers(*blocks):
    """Each block is a concept, and its outcomes as text. An answer a minute."""
    rows = [(concept, int(outcome)) for concept, outcomes in blocks for outcome in outcomes]
    return [
        {
            "question": f"q{concept[1:]}-{n % 12}",
            "concepts": concept,
            "correct": correct,
            "time": START + timedelta(minutes=n),
        }
        for n, (concept, correct) in enumerate(rows)
    ]


def of(tracer, history, concept="k0", at=None):
    return tracer.mastery(history, at).filter(concept=concept).row(0, named=True)


ANSWER = st.tuples(
    st.sampled_from(["q0-1", "q0-2", "q1-1", "q2-5", "new"]),
    st.sets(st.sampled_from(["k0", "k1", "k2", "unseen"]), min_size=1),
    st.integers(0, 1),
    st.sampled_from([0, 30, 86_400, 10**7]),  # seconds since the one before
    st.sampled_from([1, 1, 1, 15]),  # times that it is given
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(ANSWER, min_size=1, max_size=10),
    st.lists(st.floats(0, 3), min_size=9, max_size=9),
    st.sampled_from([None, "2099-01-01"]),
)
def test_a_wrong_answer_never_raises_mastery_and_a_right_one_never_lowers_it(forgetful, drawn, weights, at):
    model = replace(forgetful.mastery_model, weights=weights)
    tracer = Tracer(forgetful.saved, forgetful.featurizer, model, forgetful.concept_order).on_tables()
    history, now = [], START
    for question, concepts, correct, seconds, times in drawn:
        for _ in range(times):
            now += timedelta(seconds=seconds)
            history.append({"question": question, "concepts": sorted(concepts), "correct": correct, "time": now})
    *earlier, last = history
    before = tracer.mastery(earlier, at).filter(pl.col("concept").is_in(last["concepts"]))
    for correct, sign in ((1, 1), (0, -1)):
        after = before.join(tracer.mastery([*earlier, last | {"correct": correct}], at), on="concept")
        assert (sign * (after["mastery_right"] - after["mastery"]) >= -1e-12).all()


def test_the_order_of_two_blocks_hardly_matters(forgetful):
    right, wrong = ("k0", "1" * 10), ("k1", "0" * 10)
    first, swapped = (forgetful.mastery(answers(*blocks))["mastery"] for blocks in ((right, wrong), (wrong, right)))
    assert (first - swapped).abs().max() < 0.02
    assert min(first[0] - first[1], swapped[0] - swapped[1]) > 0.2
    assert of(forgetful, answers(right))["mastery"] - first[0] < 0.05


def test_the_interval_narrows_with_evidence(school):
    histories = (
        [{"question": f"new{n}", "concepts": "k0", "correct": n % 2} for n in range(size)] for size in (2, 8, 40)
    )
    rows = [of(school, history) for history in histories]
    assert all(row["low"] < row["mastery"] < row["high"] for row in rows)
    assert (np.diff([row["high"] - row["low"] for row in rows]) < 0).all()


def test_status_follows_practice_and_time(forgetful):
    statuses = [
        of(forgetful, answers(("k0", outcomes)))["status"] for outcomes in ("", "0", "11", "1" * 12, "1" * 12 + "0" * 4)
    ]
    assert statuses == ["not_started", "learning", "learning", "mastered", "learning"]
    history = answers(("k0", "1" * 12))
    now, soon, late = (of(forgetful, history, at=at) for at in (None, "2025-01-03", "2026-01-01"))
    assert now["mastery"] > soon["mastery"] > late["mastery"] + 0.1
    assert (late["status"], late["last_practised"]) == ("fading", history[-1]["time"])
    assert of(forgetful, history, "k1", "2026-01-01") == of(forgetful, history, "k1")


def test_nothing_fades_where_the_log_shows_no_forgetting(make_run):
    tracer = Tracer.load(make_run(practice_log(forgets=False), epochs=1, context=[]).models["dkt"].folder)
    history = answers(("k0", "1" * 12))
    assert of(tracer, history, at="2030-01-01") == of(tracer, history)
    assert of(tracer, answers(("k0", "01111")))["mastery"] == pytest.approx(0.9, abs=0.05)


def test_an_untried_concept_is_never_mastered_however_low_the_bar(good_run, tmp_path):
    tracer = Tracer.load(good_run.copy(tmp_path / "run").update("dkt", mastered=0.01, least_right=1) / "served")
    found = tracer.mastery([{"question": "new", "concepts": tracer.concepts[0], "correct": 1}])
    assert found["status"].to_list() == ["mastered", *["not_started"] * (len(found) - 1)]
    assert found["last_practised"].null_count() == len(found)


def test_an_earlier_time_leaves_out_later_answers(forgetful):
    history = answers(("k0", "110"), ("k1", "01"))
    at = history[2]["time"]
    assert_frame_equal(forgetful.mastery(history, at), forgetful.mastery(history[:3]))
    assert_frame_equal(forgetful.mastery(history, "2020-01-01"), forgetful.mastery([]))
    both = [row | {"student": "early" if n < 3 else "late"} for n, row in enumerate(history)]
    assert_frame_equal(
        forgetful.mastery(both, at).filter(student="late").drop("student"), forgetful.mastery([]).drop("student")
    )


def test_a_date_includes_that_days_answers(forgetful):
    history = answers(("k0", "110"))
    assert [of(forgetful, history, at=at)["attempts"] for at in ("2025-01-01", "2025-01-01 00:01", "today")] == [
        3,
        2,
        3,
    ]


def test_a_perfect_record_masters_any_concept(forgetful):
    hard = replace(forgetful.mastery_model, intercept=-5.0)
    tracer = Tracer(forgetful.saved, forgetful.featurizer, hard, forgetful.concept_order)
    assert (
        of(tracer, [{"question": f"new{n}", "concept": "k0", "correct": 1} for n in range(23)])["status"] == "mastered"
    )


def test_a_time_may_be_spelt_in_many_ways(forgetful):
    history, zone = answers(("k0", "1111")), timezone(timedelta(hours=2))
    expected = forgetful.mastery(history, datetime(2025, 3, 20))
    for at in (
        "2025-03-20",
        "20/03/2025",
        "20 March 2025",
        date(2025, 3, 20),
        datetime(2025, 3, 20, 2, tzinfo=zone),
        1742428800,
    ):
        assert_frame_equal(forgetful.mastery(history, at), expected)
    for at in ("soon", "", "02/03/2025", "2025", 30, "9999-12-31T23:59:59-12:00"):
        with pytest.raises(UserError, match="no clear date"):
            forgetful.mastery(history, at)


def test_a_student_depends_on_no_other(school, good_run):
    log = pl.read_parquet(good_run.table).head(300)
    alone = pl.concat(school.mastery(own) for own in log.partition_by("student"))
    assert_frame_equal(school.mastery(log), alone, abs_tol=1e-9)


def test_a_log_without_times_or_questions_has_mastery_too(make_run, school_log):
    tracer = Tracer.load(make_run(school_log.drop("question", "time"), epochs=1).models["dkt"].folder)
    assert tracer.mastery_model != MasteryModel()
    concept = tracer.concepts[0]
    weak, strong = ([{"concepts": concept, "correct": correct}] * 3 for correct in (0, 1))
    assert (
        of(tracer, weak, concept)["mastery"]
        < of(tracer, [], concept)["mastery"]
        < of(tracer, strong, concept)["mastery"]
    )
    assert of(tracer, strong, concept, "2030-01-01") == of(tracer, strong, concept)
    # Its "question" stands for many, so it needs no rest.
    asked = [{"concepts": concept, "correct": 1}]
    chosen = tracer.recommend(asked, 1, tracer.predict(asked, [{"concepts": concept}])["p"][0], among=[concept])
    assert chosen["concept"].to_list() == [concept]


def test_a_concept_with_one_question_can_be_mastered(make_run):
    log = practice_log(forgets=False)
    lone = (
        log.group_by("student")
        .last()
        .with_columns(pl.col("time") + timedelta(days=200), question=pl.lit("only"), concepts=pl.lit("lone"), correct=1)
    )
    tracer = Tracer.load(
        make_run(pl.concat([log, lone], how="vertical_relaxed"), epochs=1, context=[]).models["dkt"].folder
    )
    assert [of(tracer, [{"question": "only", "correct": correct}], "lone")["status"] for correct in (1, 0)] == [
        "mastered",
        "learning",
    ]
