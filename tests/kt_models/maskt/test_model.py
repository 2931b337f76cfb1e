from dataclasses import replace
from functools import partial

import pytest
import torch

from ktflow.kt_models.base.batching import whole_histories
from ktflow.kt_models.base.corpus import Sequences
from ktflow.kt_models.layers.attention import attend_to_history
from ktflow.kt_models.maskt.layers import HistoryAttention
from ktflow.kt_models.maskt.noise import corrupt


def test_restoration_beats_copying_its_input_on_new_students(build, trainer, tmp_path):
    model = build("maskt", pretrain={"epochs": 6, "reordering": 0.3})
    trainer.fit(model, model.pretraining(), tmp_path / "checkpoint")
    batch = whole_histories(Sequences.load(trainer.parts.files("valid")[0]), 10**6)[0].gather()
    noise = corrupt(batch, replace(model.config.pretrain, masks="static"))
    commonest = batch.correct[batch.mask].mean().round()
    copied = torch.where(noise.answer_hidden, commonest, batch.correct.gather(1, noise.answer_from))
    restored = model.restore(batch, noise).sigmoid()
    assert ((restored > 0.5) == batch.correct)[batch.mask].sum() > (copied == batch.correct)[batch.mask].sum()
    assert (restored - batch.correct)[batch.mask].square().mean() < 0.8 * (copied - batch.correct)[
        batch.mask
    ].abs().mean()


def test_restoration_cannot_see_the_answer_that_it_restores_where_that_is_hidden(build, batch):
    model = build("maskt", pretrain={"reordering": 0}).eval()
    noise = corrupt(batch, model.config.pretrain)
    here = noise.answer_hidden & (torch.arange(batch.mask.shape[1]) == 2)
    changed = replace(batch, correct=torch.where(here, 1 - batch.correct, batch.correct))
    assert here.any()
    assert model.restore(batch, noise)[here].equal(model.restore(changed, noise)[here])


def test_the_weighted_answer_is_equation_29():
    torch.manual_seed(0)
    layer, (questions, interactions) = HistoryAttention(8, heads=1), torch.randn(2, 1, 5, 8)
    correct = torch.tensor([[1.0, 0, 0, 1, 1]])
    attend = partial(attend_to_history, visible=torch.arange(5)[None], window=9, slopes=torch.zeros(1))
    _, weighted = layer(questions, interactions, correct, attend)

    by_answer = torch.cat([interactions[0] * correct.T, interactions[0] * (1 - correct.T)], dim=1)
    gamma = (layer.key(by_answer)[:4] @ layer.query(questions)[0, 4] / 8**0.5).softmax(0)
    eta = gamma * layer.relevance(interactions)[0, :4, 0].sigmoid()
    assert weighted[0, 4].item() == pytest.approx((eta @ correct[0, :4] / eta.sum()).item(), abs=0.002)
    assert weighted[0, 0] == 0.5


def test_balance_is_reported_for_maskt_alone_and_grows_with_its_threshold(run_of_every_model, build, batch):
    assert 0 < run_of_every_model.models["maskt"].measured["test"]["balance"] <= 1
    assert "balance" not in run_of_every_model.models["dkt"].measured["test"]
    models = [build("maskt", train={"balance_threshold": threshold}).eval() for threshold in (0.05, 0.3, 1)]
    strict, loose, everything = (model.readings(batch)["balance"].float().mean() for model in models)
    assert strict < loose < everything == 1


@pytest.mark.parametrize(
    ("section", "change"),
    [
        ("network", {"screening": False}),
        ("network", {"multi_layer_attention": False}),
        ("pretrain", {"fragmentation": 0}),
        ("pretrain", {"discrepancy": 0}),
        ("pretrain", {"reordering": 0}),
        ("pretrain", {"order_penalty": 0}),
        ("pretrain", {"masks": "static"}),
        ("pretrain", {"noise": "bart"}),
        ("train", {"relevance_weight": 0}),
    ],
)
def test_each_switch_changes_a_loss(build, training_rows, section, change):
    batch = whole_histories(training_rows, 400)[0].gather()

    def loss(model):
        return (model.pretraining().loss if section == "pretrain" else model.loss)(batch).item()

    assert 0 < abs(loss(build("maskt")) - loss(build("maskt", **{section: change}))) < 1
