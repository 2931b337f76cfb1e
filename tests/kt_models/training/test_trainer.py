from dataclasses import replace

import pytest
import torch

from ktflow.errors import UserError
from ktflow.kt_models.base.model import Phase
from ktflow.kt_models.base.scores import auc


def fit(trainer, model, checkpoint, loss=None):
    return trainer.fit(model, Phase("train", model.config.train, loss or model.loss), checkpoint)


@pytest.mark.parametrize("name", ["dkt", "fused"])
def test_a_resumed_run_ends_where_an_unbroken_one_does(build, trainer, tmp_path, name):
    unbroken, broken, resumed = (build(name, train={"epochs": 3}) for _ in range(3))
    curve = fit(trainer, unbroken, tmp_path / "unbroken")

    def stop(epoch):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(replace(trainer, on_epoch=stop), broken, tmp_path / "broken")
    redone = []
    assert fit(replace(trainer, on_epoch=redone.append), resumed, tmp_path / "broken") == curve
    assert redone == curve[1:]
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)


def test_training_stops_when_validation_no_longer_improves_and_keeps_the_best(build, trainer, tmp_path):
    model = build("dkt", train={"epochs": 60, "patience": 2, "learning_rate": 0.1})
    scores = [epoch.valid_auc for epoch in fit(trainer, model, tmp_path / "checkpoint")]
    logits, correct = trainer.validation_logits(model, model.config.train)
    assert len(scores) < 60
    assert auc(correct, logits) == max(scores) == scores[-3]


def test_a_loss_that_is_not_finite_stops_the_run_and_saves_nothing(build, trainer, tmp_path):
    model = build("dkt")
    with pytest.raises(UserError, match=r"not finite \(nan\) in epoch 1.*train.learning_rate"):
        fit(trainer, model, tmp_path / "checkpoint", lambda batch: model.loss(batch) * torch.nan)
    assert not list(tmp_path.iterdir())
