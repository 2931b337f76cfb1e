"""What training on a GPU needs of each model, as far as a CPU can show it.

torch's `meta` device stands in for the GPU. It has no values, so whatever would wait for one fails.
"""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ktflow.errors import UserError
from ktflow.kt_models import model_names
from ktflow.kt_models.base.batching import shuffled_windows
from ktflow.kt_models.base.corpus import CONTRASTS
from ktflow.kt_models.base.devices import CPU, built_ahead, choose_device
from ktflow.kt_models.base.model import Phase
from ktflow.kt_models.training.hiding import Hiding
from ktflow.kt_models.training.monotonicity import draw_contrasts
from ktflow.kt_models.training.parts import Parts
from ktflow.kt_models.training.step import Objective

META = torch.device("meta")


class NoWaiting(TorchDispatchMode):
    """Also refuses what `meta` would let pass: a blocking copy, and a CPU tensor mixed into work on the device."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        devices = {item.device for item in tree_leaves((args, kwargs)) if isinstance(item, torch.Tensor) and item.ndim}
        assert len(devices) < 2, f"{operation} mixes devices"
        assert devices != {CPU} or kwargs.get("device") != META or kwargs.get("non_blocking"), f"{operation} blocks"
        return operation(*args, **kwargs)


def take_steps(model, trainer, device, bfloat16=False):
    """The objective of each of the model's phases on one batch, after its backward pass."""
    parts, rng = Parts(trainer.parts.folder, device), np.random.default_rng(0)
    windows = shuffled_windows(parts.load(parts.files("train")[0]), 64, 6, rng)[0]
    contrasts = parts.load(parts.folder / CONTRASTS)
    objectives = []
    torch.manual_seed(0)
    for phase in filter(None, (model.pretraining(), model.training_phase())):
        batch = Hiding(trainer.corpus, 0.1)(windows.gather()).to(device)
        pairs = draw_contrasts(contrasts, rng).to(device) if phase.config.monotony else None
        objectives.append(Objective(model, phase, bfloat16)(batch, 1.0, pairs)[0])
        objectives[-1].backward()
        model.after_step()
    return objectives


@pytest.mark.parametrize("name", model_names())
def test_a_step_never_waits_for_the_device(build, trainer, name):
    model = build(name, train={"monotony": 2.0 * (name == "fused")}).to(META)
    with NoWaiting():
        assert all(objective.is_meta for objective in take_steps(model, trainer, META))


@pytest.mark.parametrize(
    "wait",
    [
        lambda batch: batch.question.unique(),
        lambda batch: int(batch.mask.sum()),
        lambda batch: batch.correct[batch.mask],
        lambda batch: batch.correct[torch.arange(2)],
        lambda batch: torch.arange(2).to(META),
    ],
)
def test_a_planted_wait_is_caught(build, trainer, wait):
    model = build("dkt").to(META)
    model.register_forward_pre_hook(lambda _, inputs: [wait(*inputs), None][1])
    with NoWaiting(), pytest.raises((AssertionError, RuntimeError)):
        take_steps(model, trainer, META)


@pytest.mark.parametrize("name", model_names())
def test_mixed_precision_gives_nearly_the_same_loss(build, trainer, name):
    models = build(name), build(name)
    full, mixed = (take_steps(model, trainer, CPU, on) for model, on in zip(models, (False, True), strict=True))
    assert [loss.item() for loss in mixed] == pytest.approx([loss.item() for loss in full], rel=0.03)
    assert all(weight.grad.isfinite().all() for weight in models[1].parameters() if weight.grad is not None)


def test_batches_built_ahead_come_in_order_and_few_at_a_time():
    planned = []
    built = built_ahead(lambda number: -number, (planned.append(number) or number for number in range(50)), META)
    assert next(built) == 0
    assert 1 < len(planned) < 10
    assert list(built) == [-number for number in range(1, 50)]


def test_parts_stay_on_the_device_while_there_is_room(trainer):
    parts = Parts(trainer.parts.folder, META)
    (training,), (validation,) = parts.files("train"), parts.files("valid")
    parts.room = validation.stat().st_size
    assert parts.load(training).features.is_meta
    assert parts.load(training) is not parts.load(training)
    assert parts.load(validation) is parts.load(validation)


def test_running_out_of_device_memory_names_the_parameter_to_lower(build, trainer, tmp_path):
    def too_large(batch):
        raise torch.OutOfMemoryError("CUDA out of memory")

    model = build("dkt")
    phase = Phase("train", replace(model.config.train, batch_size=200), too_large)
    with pytest.raises(UserError, match=r"200 interactions a batch.*train\.batch_size to 100"):
        trainer.fit(model, phase, tmp_path / "checkpoint")


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_a_missing_gpu_is_refused_only_when_asked_for():
    assert choose_device("auto").type == "cpu"
    with pytest.raises(UserError, match="finds no GPU"):
        choose_device("cuda")
