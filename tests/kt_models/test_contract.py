"""Checks that every model gets by being registered."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ktflow.kt_models import model_names
from ktflow.kt_models.base.batching import Windows
from ktflow.kt_models.tracer.tracer import Tracer

every_model = pytest.mark.parametrize("name", model_names())

SMALLEST_LOGS = {
    "three students": {"student": list("aabbcc"), "question": list("xyxyxy"), "correct": [0, 1] * 3},
    "no question twice": {
        "student": list("abcdef") * 2,
        "question": list("mnopqrstuvwx"),
        "correct": [0] * 6 + [1] * 6,
    },
    "one answer each": {"student": list("abcdefghijklmnop"), "concepts": ["x"] * 16, "correct": [0, 1] * 8},
}


@every_model
def test_it_learns(learnt, name):
    assert learnt.models[name].measured["test"]["auc"] > 0.6


@pytest.fixture(scope="module")
def learnt(make_run, school_log):
    return make_run(school_log, models=model_names(), epochs=4)


@every_model
def test_a_student_is_predicted_alike_alone_and_in_a_batch(learnt, training_rows, batch, name):
    model = Tracer.load(learnt.models[name].folder).saved.model
    lengths = np.diff(training_rows.offsets)
    with torch.no_grad():
        together = model(batch)
        for student in (lengths.argmin(), lengths.argmax()):
            alone = Windows(
                training_rows, training_rows.offsets[[student]], lengths[[student]], np.zeros(1, int)
            ).gather()
            torch.testing.assert_close(model(alone)[0], together[student, : lengths[student]], atol=1e-5, rtol=0)


@every_model
def test_no_prediction_in_training_reads_its_own_or_a_later_answer(build, batch, name):
    model, later = build(name).train(), torch.arange(batch.mask.shape[1]) >= 10
    changed = replace(
        batch,
        correct=torch.where(later, 1 - batch.correct, batch.correct),
        outcomes=batch.outcomes + later[:, None],
        features=batch.features + (later.cumsum(0) > 1)[:, None],
    )
    logits = []
    for one in (batch, changed):
        torch.manual_seed(0)
        logits.append(model(one).detach())
    assert logits[0][:, :11].equal(logits[1][:, :11])
    assert not logits[0][:, 11].equal(logits[1][:, 11])


@every_model
def test_a_long_history_is_scored_in_full_and_alike_in_part(learnt, name):
    tracer = Tracer.load(learnt.models[name].folder)
    history = pl.read_parquet(learnt.table).head(1500).drop("position", "time").with_columns(student=pl.lit("one"))
    whole = tracer.score(history)["p"]
    assert len(whole) == 1500
    assert whole.is_between(0, 1, closed="none").all()
    assert (whole[:700] - tracer.score(history[:700])["p"]).abs().max() < 1e-5


@every_model
def test_a_new_student_is_not_given_one_chance_on_every_question(learnt, name):
    tracer = Tracer.load(learnt.models[name].folder)
    nothing = pl.DataFrame(schema={"question": pl.String, "correct": pl.Int8})
    assert tracer.predict(nothing, pl.DataFrame({"question": tracer.questions}))["p"].std() > 1e-4


class Work(TorchDispatchMode):
    """Counts the numbers that operations write."""

    total = largest = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view:
            written = sum(item.numel() for item in tree_leaves(result) if torch.is_tensor(item))
            self.total, self.largest = self.total + written, max(self.largest, written)
        return result


@every_model
def test_work_and_memory_grow_no_faster_than_the_history_and_the_candidates(build, training_rows, name):
    model, work = build(name).eval(), []
    for rows in (1000, 3000):  # half of them candidates
        batch = Windows(training_rows, np.zeros(1, int), np.array([rows]), np.zeros(1, int)).gather()
        with torch.no_grad(), Work() as counted:
            model(replace(batch, visible=torch.arange(rows).clamp(max=rows // 2)[None], depth=rows // 2))
        work.append(counted)
    assert work[1].total < 4 * work[0].total and work[1].largest < 4 * work[0].largest


@pytest.mark.parametrize("log", SMALLEST_LOGS)
def test_every_model_trains_on_the_smallest_logs(make_run, log):
    run = make_run(pl.DataFrame(SMALLEST_LOGS[log]), models=model_names(), epochs=1, context=[])
    for name in model_names():
        assert pl.read_parquet(run.root / name / "predictions.parquet")["p"].is_between(0, 1, closed="none").all()
