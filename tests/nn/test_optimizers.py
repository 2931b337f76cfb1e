import torch

from ktflow.nn.optimizers import MOMENTUM, AdamW, Muon


def test_adamw_takes_the_steps_of_torchs_own_also_when_a_gradient_is_missing():
    torch.manual_seed(0)
    ours, theirs = ([torch.nn.Parameter(torch.ones(5, 3)) for _ in range(2)] for _ in range(2))
    optimizer, reference = AdamW(ours, weight_decay=0.3), torch.optim.AdamW(theirs, 0.1, weight_decay=0.3)
    for step in range(4):
        for index, gradient in enumerate([torch.randn(5, 3), torch.randn(5, 3) if step % 2 else None]):
            ours[index].grad = theirs[index].grad = gradient
        optimizer.step(0.1)
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_muon_takes_the_steps_of_torchs_own():
    torch.manual_seed(0)
    ours, theirs = (torch.nn.Parameter(torch.full((48, 16), 0.1)) for _ in range(2))
    optimizer = Muon([ours], weight_decay=0.3)
    reference = torch.optim.Muon([theirs], 0.1, 0.3, MOMENTUM, ns_steps=4, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        ours.grad = torch.randn(48, 16)
        theirs.grad = ours.grad.clone()
        optimizer.step(0.1)
        reference.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - 0.1).norm()  # it rounds to bfloat16
