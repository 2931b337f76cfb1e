"""The state of a training phase after its last finished epoch."""

import json
from dataclasses import asdict
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from ktflow.nn.curve import Epoch


def copy_weights(module: nn.Module) -> dict[str, Tensor]:
    return {name: value.detach().cpu().clone().contiguous() for name, value in module.state_dict().items()}


def save_checkpoint(path: Path, state: nn.Module, curve: list[Epoch]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_bytes(save(copy_weights(state), {"curve": json.dumps([asdict(epoch) for epoch in curve])}))
    partial.replace(path)


def resume_checkpoint(path: Path, state: nn.Module) -> list[Epoch]:
    """Loads it into `state`, if there is one."""
    if curve := read_curve(path):
        state.load_state_dict(load_file(path))
    return curve


def read_curve(checkpoint: Path) -> list[Epoch]:
    """Empty before the first epoch has ended."""
    if not checkpoint.exists():
        return []
    with safe_open(checkpoint, "np") as stored:
        return [Epoch(**epoch) for epoch in json.loads(stored.metadata()["curve"])]
