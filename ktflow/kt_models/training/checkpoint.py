"""What training writes: weights, the learning curve, and the state of a phase after its last finished epoch."""

import csv
import json
from dataclasses import asdict, astuple, dataclass, fields
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.optim import Optimizer

WEIGHTS, CURVE = "weights.safetensors", "curve.csv"


@dataclass(frozen=True)
class Epoch:
    phase: str
    epoch: int
    train_loss: float
    valid_loss: float
    valid_auc: float  # NaN where the phase does not predict answers, or the validation answers are all alike


def save_weights(model: nn.Module, folder: Path) -> None:
    (folder / WEIGHTS).write_bytes(_serialised(model.state_dict()))


def append_curve(folder: Path, curve: list[Epoch]) -> None:
    with (folder / CURVE).open("a", newline="") as file:
        header = [] if file.tell() else [[field.name for field in fields(Epoch)]]
        rows = (["" if value != value else value for value in astuple(epoch)] for epoch in curve)  # NaN is blank
        csv.writer(file, lineterminator="\n").writerows([*header, *rows])


def save_checkpoint(path: Path, models: nn.Module, optimizers: list[Optimizer], curve: list[Epoch]) -> None:
    tensors = models.state_dict()
    for number, optimizer in enumerate(optimizers):
        for weight, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{number}/{weight}/{name}": value for name, value in state.items()}
    partial = path.with_suffix(".partial")
    partial.write_bytes(_serialised(tensors, curve=json.dumps([asdict(epoch) for epoch in curve])))
    partial.replace(path)


def resume_checkpoint(path: Path, models: nn.Module, optimizers: list[Optimizer]) -> list[Epoch]:
    """Loads it into the models and the optimisers, if there is one."""
    if curve := read_curve(path):
        tensors, states = load_file(path), [optimizer.state_dict() for optimizer in optimizers]
        for key in [key for key in tensors if key.startswith("optimizer/")]:
            _, number, weight, name = key.split("/")
            states[int(number)]["state"].setdefault(int(weight), {})[name] = tensors.pop(key)
        models.load_state_dict(tensors)
        for optimizer, state in zip(optimizers, states, strict=True):
            optimizer.load_state_dict(state)
    return curve


def read_curve(checkpoint: Path) -> list[Epoch]:
    """Empty before the first epoch has ended."""
    if not checkpoint.exists():
        return []
    with safe_open(checkpoint, "np") as stored:
        return [Epoch(**epoch) for epoch in json.loads(stored.metadata()["curve"])]


def _serialised(tensors: dict[str, Tensor], **metadata: str) -> bytes:
    return save({name: value.detach().cpu().clone().contiguous() for name, value in tensors.items()}, metadata or None)
