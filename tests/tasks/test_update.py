from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import torch

from ktflow.kt_models import dkt, model_names
from ktflow.kt_models.base.scores import sigmoid
from ktflow.kt_models.features.rows import encode_rows
from ktflow.kt_models.features.vocabulary import Vocabulary
from ktflow.kt_models.tracer.offsets import QUESTION_DEVIATION, drift, fit_offsets
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.tasks.update import sample

CANDIDATES = pl.DataFrame({"question": ["easy", "hard"]})


def with_a_new_unit(log, students):
    """Each of the students gets `easy` right and `hard` wrong, in either order."""
    last = log.filter(pl.col("student").is_in(students)).group_by("student").last().sort("student")
    rows = [
        last.with_columns(
            question=pl.lit(name),
            concepts=pl.lit("calculus"),
            correct=pl.lit(correct, pl.Int8),
            time=pl.lit(log["time"].max()) + timedelta(days=1) * ((pl.int_range(pl.len()) + correct) % 2 + 1),
        ).cast(log.schema)
        for name, correct in (("easy", 1), ("hard", 0))
    ]
    return pl.concat([log, *(part.select(log.columns) for part in rows)])


@pytest.fixture(scope="module")
def later(make_run, school_log, good_run):
    """Only test students have met the new unit."""
    tested = pl.read_parquet(good_run.split).filter(split="test")["student"].to_list()
    return make_run(with_a_new_unit(school_log, tested), models=())


@pytest.mark.parametrize("name", model_names())
def test_the_served_model_learns_from_everyone_and_its_copy_from_no_test_student(run_of_every_model, later, name):
    folder = run_of_every_model.update(name, later, epochs=1)
    served, held_out = (Tracer.load(folder / part) for part in ("served", "held_out"))
    easy, hard = served.predict(pl.DataFrame(), CANDIDATES)["p"]
    assert easy > hard + 0.2
    assert {"easy", "hard"} <= set(served.questions) and "calculus" in served.concepts
    assert served.saved.corpus.interactions == len(pl.read_parquet(later.table))
    assert "easy" not in held_out.questions and "calculus" not in held_out.concepts


@pytest.mark.parametrize("name", model_names())
def test_added_questions_and_concepts_leave_the_others_predictions_as_they_were(run_of_every_model, batch, name):
    saved = Tracer.load(run_of_every_model.models[name].folder).saved
    old = saved.corpus
    grown = replace(
        old,
        question_answers=np.append(old.question_answers, [500, 1, 9]),
        concept_answers=np.append(old.concept_answers, 510),
        first_answers=old.question_answers,
    )
    model = type(saved.model)(saved.model.config, grown).eval()
    model.inherit(saved.model.state_dict(), old)
    with torch.no_grad():
        torch.testing.assert_close(model(batch), saved.model(batch), atol=1e-5, rtol=0)


def test_a_log_without_dates_is_learnt_from_too(make_run, school_log, good_run):
    tested = pl.read_parquet(good_run.split).filter(split="test")["student"].to_list()
    first = make_run(school_log.drop("time"), models=["fused"], epochs=1)
    own = first.update("fused")
    for path in first.models["fused"].folder.iterdir():
        assert (own / "held_out" / path.name).read_bytes() == path.read_bytes()
    folder = first.update("fused", make_run(with_a_new_unit(school_log, tested).drop("time"), models=()))
    easy, hard = Tracer.load(folder / "served").predict(pl.DataFrame(), CANDIDATES)["p"]
    assert easy > hard + 0.2


def test_a_model_that_cannot_grow_keeps_its_questions_and_learns_the_rest(good_run, later, monkeypatch):
    monkeypatch.setattr(dkt.DKT, "updatable", False)
    trained, served = Tracer.load(good_run.models["dkt"].folder), Tracer.load(good_run.update("dkt", later) / "served")
    assert served.questions == trained.questions
    assert not served.saved.model.output.weight.equal(trained.saved.model.output.weight)


@pytest.mark.parametrize("dated", [True, False])
def test_the_sample_is_bounded_and_tunes_on_the_ends_of_histories(good_run, tmp_path, dated):
    table = pl.read_parquet(good_run.table)
    (table if dated else table.drop("time")).write_parquet(tmp_path / "table")
    students = pl.read_parquet(good_run.split).with_columns(snapshot=pl.lit(0), learnt=pl.col("interactions") // 2)
    drawn, longest = sample.draw_sample(tmp_path / "table", students, 2000, 300), students["interactions"].max()
    assert 2000 <= len(drawn.table) < 2000 + longest and 0 < drawn.tuned.sum() < 300 + longest
    rows = drawn.table.with_columns(tuned=drawn.tuned)
    assert rows.select((pl.col("tuned") >= pl.col("tuned").shift()).over("student").all()).item()
    if dated:
        weighted = rows.with_columns(weight=drawn.weight).filter(pl.col("weight") > 0).sort("time")
        assert weighted["weight"].is_sorted() and weighted["weight"][0] == pytest.approx(0.5)
        assert weighted["time"][0] >= table["time"].sort()[-301]


def test_offsets_find_what_the_logits_miss_and_doubt_what_they_have_not_seen():
    rng, names = np.random.default_rng(0), ["a", "b", "c", "unanswered"]
    truth, question, logits = np.array([1.0, -1.0, 0.0]), rng.integers(3, size=30_000), rng.normal(size=30_000)
    frame = pl.DataFrame(
        {"question": np.array(names)[question], "correct": rng.random(30_000) < sigmoid(logits + truth[question])}
    )
    frame = frame.with_columns(pl.col("correct").cast(pl.Int8), student=pl.lit("s"), concepts=pl.lit(["x"]))
    rows = encode_rows(frame, Vocabulary(names, ["x"] * 4, ["x"]), [])
    offsets = fit_offsets(logits, rows, np.ones(30_000), strength=0.1, questions=5, concepts=3)
    np.testing.assert_allclose(offsets(logits, rows), logits + truth[question], atol=0.06)
    assert offsets.variance[4] == pytest.approx((0.1 * QUESTION_DEVIATION) ** 2) and offsets.variance[1] < 1e-3


@pytest.mark.parametrize("deviation", [0, 0.2, 0.4])
def test_drift_is_the_spread_of_the_questions_errors_beyond_chance(deviation):
    rng, names = np.random.default_rng(0), list(map(str, range(1000)))
    question, logits = rng.integers(1000, size=100_000), rng.normal(size=100_000)
    correct = rng.random(100_000) < sigmoid(logits + rng.normal(0, deviation, 1000)[question])
    frame = pl.DataFrame({"question": np.array(names)[question], "correct": correct.astype(np.int8), "student": "s"})
    rows = encode_rows(frame.with_columns(concepts=pl.lit(["x"])), Vocabulary(names, ["x"] * 1000, ["x"]), [])
    assert drift(logits, rows, np.ones(100_000)) == pytest.approx(deviation, abs=0.05)
