"""One phase of training one model, described so that any process can take part in it."""

import json
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import numpy as arrays
from safetensors.torch import load_file

from ktflow.kt_models import model_class
from ktflow.kt_models.base.config import build_config
from ktflow.kt_models.base.corpus import Corpus, Screening
from ktflow.kt_models.base.devices import choose_device, has_bfloat16
from ktflow.kt_models.base.model import Model, Phase
from ktflow.kt_models.training.checkpoint import WEIGHTS
from ktflow.kt_models.training.parts import Parts
from ktflow.kt_models.training.trainer import Trainer
from ktflow.system.files import replace_bytes

JOB = "job.json"
PATHS = ("features", "screen", "graph", "scratch", "pretrained")


def load_corpus(features: Path, screen: Path, graph: Path) -> Corpus:
    """From the output folders of those three stages."""
    screening = Screening(**json.loads((screen / "screening.json").read_text()))
    edges = arrays.load_file(graph / "graph.safetensors")["edges"]
    return replace(Corpus.load(features), edges=edges, screening=screening)


@dataclass(frozen=True)
class Job:
    model: str
    sections: dict[str, Any]  # of the model's parameters
    features: Path
    screen: Path
    graph: Path
    scratch: Path  # holds the checkpoint
    seed: int
    device: str
    mixed_precision: bool
    processes: int  # on each host
    hosts: int
    pretrained: Path | None = None  # the output of `pretrain`; without it, this job is that phase

    @property
    def checkpoint(self) -> Path:
        return self.scratch / "checkpoint.safetensors"

    def start(self, local_rank: int = 0) -> tuple[Model, Phase | None, Trainer]:
        """Every process gets the same starting weights. There is no phase if the model does not pretrain."""
        corpus, network = load_corpus(self.features, self.screen, self.graph), model_class(self.model)
        device = choose_device(self.device, local_rank)
        torch.manual_seed(self.seed)
        model = network(build_config(network.Config, self.sections), corpus)
        if self.pretrained and (self.pretrained / WEIGHTS).exists():
            model.load_state_dict(load_file(self.pretrained / WEIGHTS))
        trainer = Trainer(
            corpus, Parts(self.features, device), self.seed, self.mixed_precision and has_bfloat16(device)
        )
        return model, model.training_phase() if self.pretrained else model.pretraining(), trainer

    def save(self, folder: Path) -> None:
        """With paths that count from `folder`, which another host may have mounted elsewhere."""
        fields = asdict(self)
        fields |= {name: os.path.relpath(fields[name].resolve(), folder.resolve()) for name in PATHS if fields[name]}
        replace_bytes(folder / JOB, json.dumps(fields).encode())

    @classmethod
    def load(cls, folder: Path) -> "Job":
        fields = json.loads((folder / JOB).read_text())
        return cls(**fields | {name: folder / fields[name] for name in PATHS if fields[name]})
