"""Reads a features folder a part at a time, so that memory does not grow with the log."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ktflow.kt_models.base.corpus import Sequences, part_files
from ktflow.kt_models.base.devices import send

DEVICE_SHARE = 0.5  # of a GPU's free memory that parts may keep; the rest is for training


class Parts:
    """On a GPU, batches are cut from features that are already there. A part stays for later epochs if it fits."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self.folder, self.device = folder, device
        self.room = int(DEVICE_SHARE * torch.cuda.mem_get_info(device)[0]) if device.type == "cuda" else 0
        self.kept: dict[Path, Sequences] = {}

    def files(self, side: str) -> list[Path]:
        return part_files(self.folder, side)

    def load(self, path: Path) -> Sequences:
        if path in self.kept:
            return self.kept[path]
        part = Sequences.load(path)
        tables: dict[str, Any] = {
            name: send(torch.from_numpy(getattr(part, name)), self.device) for name in ("features", "outcomes")
        }
        size, part = part.features.nbytes + part.outcomes.nbytes, replace(part, **tables)
        if size <= self.room:
            self.kept[path], self.room = part, self.room - size
        return part
