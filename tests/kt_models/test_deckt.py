import math

import pytest
import torch

from ktflow.kt_models.deckt import adversarial_push, info_nce


def test_info_nce_is_equation_12():
    assert info_nce(3 * torch.eye(4), torch.eye(4), 0.5) == pytest.approx(-math.log(math.e**2 / (math.e**2 + 3)))


def test_the_push_is_bounded_and_worse_than_random_ones():
    torch.manual_seed(0)
    primary, stable = torch.randn(2, 20, 8)
    push = adversarial_push(primary, stable, 0.5, 0.05)
    assert push.abs().unique().tolist() == pytest.approx([0.05])
    random_ones = [info_nce(primary + 0.05 * torch.randn(20, 8).sign(), stable, 0.5) for _ in range(20)]
    assert info_nce(primary + push, stable, 0.5) > max(random_ones)


def test_the_momentum_encoder_follows_the_primary_one_and_takes_no_gradient(build, batch):
    model = build("deckt")
    model.loss(batch).backward()
    assert all(parameter.grad is None for parameter in model.momentum_encoder.parameters())
    before = model.momentum_encoder.nodes.weight.clone()
    model.encoder.nodes.weight.data += 1
    model.after_step()
    torch.testing.assert_close(model.momentum_encoder.nodes.weight, before + 0.2)


@pytest.mark.parametrize(
    ("section", "change", "in_stage_1"),
    [
        ("network", {"graph_layers": 0}, True),
        ("network", {"contrast_weight": 0}, True),
        ("network", {"structure_weight": 0}, True),
        ("train", {"adversarial_weight": 0}, False),
        ("train", {"epsilon": 0.5}, False),
    ],
)
def test_each_switch_changes_the_stages_that_it_belongs_to(build, batch, section, change, in_stage_1):
    def losses(model):
        return model.pretraining().loss(batch).item(), model.loss(batch).item()

    default, changed = losses(build("deckt")), losses(build("deckt", **{section: change}))
    assert (default[0] != changed[0]) == in_stage_1
    assert default[1] != changed[1]
