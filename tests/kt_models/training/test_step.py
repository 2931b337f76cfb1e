import torch

from ktflow.kt_models.training.step import MOMENTUM, Muon


def test_muon_takes_the_steps_of_torchs_own():
    torch.manual_seed(0)
    ours, theirs = (torch.nn.Parameter(torch.full((48, 16), 0.1)) for _ in range(2))
    optimizer = Muon([ours], {"lr": 0.1, "weight_decay": 0.3})
    reference = torch.optim.Muon([theirs], 0.1, 0.3, MOMENTUM, ns_steps=4, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        ours.grad = torch.randn(48, 16)
        theirs.grad = ours.grad.clone()
        optimizer.step()
        reference.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - 0.1).norm()  # it rounds to bfloat16
