"""The state of a training phase after its last finished epoch."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim import Optimizer


@dataclass(frozen=True)
class Epoch:
    phase: str
    epoch: int
    train_loss: float
    valid_loss: float
    valid_auc: float  # NaN where the phase does not predict answers, or the validation answers are all alike


def copy_weights(module: nn.Module) -> dict[str, Tensor]:
    return {name: value.detach().cpu().clone().contiguous() for name, value in module.state_dict().items()}


def save_checkpoint(path: Path, modules: nn.Module, optimizers: list[Optimizer], curve: list[Epoch]) -> None:
    tensors = {f"weights/{name}": value for name, value in copy_weights(modules).items()}
    for number, optimizer in enumerate(optimizers):
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{number}/{index}/{name}": value.cpu().contiguous() for name, value in state.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_bytes(save(tensors, {"curve": json.dumps([asdict(epoch) for epoch in curve])}))
    partial.replace(path)


def load_checkpoint(path: Path, modules: nn.Module, optimizers: list[Optimizer]) -> list[Epoch]:
    weights: dict[str, Tensor] = {}
    states: list[dict[int, dict[str, Tensor]]] = [{} for _ in optimizers]
    with safe_open(path, "pt") as stored:
        for key in stored.keys():  # noqa: SIM118 (not a dict)
            match key.split("/"):
                case ["weights", name]:
                    weights[name] = stored.get_tensor(key)
                case ["optimizer", number, index, name]:
                    states[int(number)].setdefault(int(index), {})[name] = stored.get_tensor(key).clone()
        curve = [Epoch(**epoch) for epoch in json.loads(stored.metadata()["curve"])]
    modules.load_state_dict(weights)
    for optimizer, state in zip(optimizers, states, strict=True):
        optimizer.load_state_dict({"state": state, "param_groups": optimizer.state_dict()["param_groups"]})
    return curve
