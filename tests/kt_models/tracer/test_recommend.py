"""What recommendations promise, on a course whose concepts are taken in one order."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from ktflow.errors import UserError
from ktflow.kt_models.tracer.recommend import EASIEST, FITTING, ShortListWarning
from ktflow.kt_models.tracer.tracer import Tracer

pytestmark = pytest.mark.filterwarnings("ignore::ktflow.kt_models.tracer.recommend.ShortListWarning")

COURSE = ["counting", "sums", "products", "fractions", "ratios", "algebra"]  # each harder than the one before
QUESTIONS = 20


@pytest.fixture(scope="module")
def tracer(make_run):
    random, rows = np.random.default_rng(0), []
    for student, ability in enumerate(random.normal(size=250)):
        for level, concept in enumerate(COURSE):
            for question in random.permutation(QUESTIONS)[:6]:
                logit = ability + 3.2 - level / 3 - question / 5
                rows.append((f"s{student}", f"{concept}{question}", concept, int(random.logistic() < logit)))
    log = pl.DataFrame(rows, ["student", "question", "concepts", "correct"], orient="row")
    return Tracer.load(make_run(log, models=["fused"], epochs=3, context=[]).models["fused"].folder)


def answers(concept, outcomes):
    return [{"question": f"{concept}{19 - n % 10}", "correct": int(outcome)} for n, outcome in enumerate(outcomes)]


def test_a_new_student_starts_where_students_start(tracer):
    chosen = tracer.recommend([], 3)
    assert chosen["concept"].to_list() == COURSE[:3]
    assert set(chosen["reason"]) == {"students usually start here"}
    assert (chosen["p"] - 0.7).abs().max() < 0.07


@pytest.mark.parametrize("target", [0.5, 0.7, 0.8])
def test_concepts_being_learnt_come_first_then_the_next_ones(tracer, target):
    chosen = tracer.recommend(answers("fractions", "0101"), 3, target)
    assert (chosen["p"] - target).abs().max() < 0.07
    assert chosen.select("concept", "reason").unique(maintain_order=True).rows()[:2] == [
        ("fractions", "still learning this concept"),
        ("ratios", "students usually take this concept next"),
    ]


def test_a_mastered_concept_is_left_until_it_fades(tracer):
    model = replace(tracer.mastery_model, forgetting=1, mastered=0.6)
    tracer = Tracer(tracer.saved, tracer.featurizer, model, tracer.concept_order)
    history = answers("algebra", "1" * 10) + answers("sums", "0010")
    history = [row | {"time": datetime(2025, 1, 1) + timedelta(minutes=n)} for n, row in enumerate(history)]
    assert "algebra" not in tracer.recommend(history, 20)["concept"]
    later = tracer.recommend(history, 3, 0.8, at="2026-01-01")
    assert later["reason"].unique(maintain_order=True).to_list()[:2] == [
        "still learning this concept",
        "mastered before, and fading",
    ]


def test_a_student_who_keeps_failing_steps_back(tracer):
    first = tracer.recommend(answers("products", "1101") + answers("fractions", "1000")).row(0, named=True)
    assert (first["concept"], first["reason"]) == ("products", "easier ground after several wrong answers")


@pytest.mark.parametrize("outcomes", ["0", "0001", "1101"])
def test_a_student_who_follows_them_meets_no_question_twice(tracer, outcomes):
    history = []
    for step in range(30):
        history.append(
            {"question": tracer.recommend(history)["question"][0], "correct": int(outcomes[step % len(outcomes)])}
        )
    assert len({row["question"] for row in history}) == 30


def test_a_question_rests_and_comes_back_marked(tracer):
    history = [{"question": "sums12", "correct": 0, "time": "2025-01-01"}]
    target = tracer.predict(history, [{"question": "sums12"}])["p"][0]
    assert tracer.recommend(history, 1, target, among=["sums12"]).is_empty()
    again = tracer.recommend(history, 1, target, among=["sums12"], at="2025-01-08")
    assert again["reason"].to_list() == ["still learning this concept; seen before"]


def test_a_list_is_not_padded(tracer):
    with pytest.warns(ShortListWarning, match="Fewer than 5 questions fit"):
        assert tracer.recommend([], among=["counting0", "counting1"], target=0.3).is_empty()
    chosen = tracer.recommend([], 100)
    assert 20 < len(chosen) == chosen["question"].n_unique() < 100
    assert (chosen["p"] - 0.7).abs().max() <= FITTING
    too_hard = tracer.recommend(answers("sums", "0" * 10), among=["algebra19", "algebra8", "algebra15"])
    assert too_hard.select("question", "reason").rows() == [("algebra8", EASIEST)]


def test_among_and_exclude_take_questions_concepts_and_students(tracer):
    def chosen(history=(), **limits):
        return tracer.recommend(list(history), 100, **limits)

    ratios = set(chosen(among=[{"concept": "ratios"}])["question"])
    assert len(ratios) > 3 and all(question.startswith("ratios") for question in ratios)
    one, two, *rest = sorted(ratios)
    for among in (
        [one, two],
        {one, two},
        pl.Series([one, two]),
        pl.DataFrame({"question": [one, two, one]}).to_pandas(),
    ):
        assert set(chosen(among=among)["question"]) == {one, two}
    assert set(chosen(among={"concept": ["ratios"]}, exclude=[one, two])["question"]) == set(rest)
    assert chosen(among=[one], exclude=[{"concept": "ratios"}]).is_empty() and chosen(among=[]).is_empty()
    assert chosen(exclude=[]).equals(chosen())

    history = [row | {"student": student} for student in "ab" for row in answers("sums", "10")]
    own = {"student": ["a", "b"], "question": ["ratios3", "ratios4"]}
    assert chosen(history, among=own).select("student", "question").rows() == [("a", "ratios3"), ("b", "ratios4")]
    left = chosen(history, among=own["question"], exclude=own)
    assert left.select("student", "question").rows() == [("a", "ratios4"), ("b", "ratios3")]
    for mistake in ("ratios3", own, {"unit": [3]}):
        with pytest.raises(UserError, match="among"):
            chosen(among=mistake)


def test_next_weeks_new_questions_can_be_recommended(tracer):
    unit = [
        {"question": "new1", "concepts": "products"},
        {"question": "new2", "concepts": "geometry"},
        {"question": "new3"},
    ]
    chosen = tracer.recommend([], among=unit)
    assert set(chosen.select("question", "concept").rows()) == {
        ("new1", "products"),
        ("new2", "geometry"),
        ("new3", None),
    }


def test_a_model_without_concepts_still_recommends(make_run, school_log):
    tracer = Tracer.load(make_run(school_log.drop("concepts"), epochs=1).models["dkt"].folder)
    assert tracer.mastery([]).is_empty()
    found = tracer.recommend([{"question": "q1", "correct": 1}], count=4)
    assert len(found) == found["concept"].null_count() == found["mastery"].null_count() == 4
    assert "q1" not in found["question"]


@pytest.mark.parametrize("mistake", [{"count": 0}, {"count": 2.5}, {"count": "3"}, {"target": 70}, {"target": None}])
def test_a_wrong_count_or_target_is_named(tracer, mistake):
    with pytest.raises(UserError, match=f"^{next(iter(mistake))} must be"):
        tracer.recommend([], **mistake)
