"""Times an epoch of each network on the CPU and on a GPU, and compares their predictions from the same weights.

python benchmarks/networks.py WORKSPACE/work [--models fused,dkt] [--batch-size N]

It needs only torch, PyG, NumPy and safetensors, this repository, and the folders `features`, `screen` and `graph`.
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # ktflow need not be installed

from ktflow.kt_models import model_class, model_names
from ktflow.kt_models.base.devices import CPU, choose_device, has_bfloat16
from ktflow.kt_models.base.model import Model
from ktflow.kt_models.base.scores import sigmoid
from ktflow.kt_models.training.job import load_corpus
from ktflow.kt_models.training.parts import Parts
from ktflow.kt_models.training.trainer import Trainer


def train(name: str, trainer: Trainer, batch_size: int) -> tuple[Model, float, float]:
    """The model after two epochs, the second's interactions a second with validation, and its validation AUC."""
    torch.manual_seed(0)
    model = model_class(name)(model_class(name).Config(), trainer.corpus)
    phase, ends = model.training_phase(), []
    phase = replace(phase, config=replace(phase.config, epochs=2, batch_size=batch_size))
    with TemporaryDirectory() as scratch:
        timed = replace(trainer, on_epoch=lambda _: ends.append(time.perf_counter()))
        curve = timed.fit(model, phase, Path(scratch, "checkpoint"))
    return model, trainer.corpus.interactions / (ends[1] - ends[0]), curve[-1].valid_auc


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--models", default=",".join(model_names()))
    parser.add_argument("--batch-size", type=int, default=16384, help="at most; a small log gets smaller batches")
    arguments = parser.parse_args()
    corpus = load_corpus(*(arguments.work / name for name in ("features", "screen", "graph")))
    devices = dict.fromkeys([CPU, choose_device("auto")])
    trainers = [
        Trainer(corpus, Parts(arguments.work / "features", device), 0, has_bfloat16(device)) for device in devices
    ]

    print("| Model | Trained on | Interactions a second | Validation AUC | Largest change of p on the CPU |")
    print("|---|---|---|---|---|")
    for name in arguments.models.split(","):
        for trainer in trainers:
            model, rate, area = train(name, trainer, arguments.batch_size)
            change = ""
            if trainer.device != CPU:
                there = sigmoid(trainer.validation_logits(model, model.config.train)[0])
                here = sigmoid(trainers[0].validation_logits(model.to(CPU), model.config.train)[0])
                change = f"{np.abs(there - here).max():.1e}"
            print(f"| `{name}` | {trainer.device} | {rate:,.0f} | {area:.4f} | {change} |", flush=True)
    if len(trainers) == 1:
        print("\nThere is no GPU here, so only the CPU was timed.")


if __name__ == "__main__":
    main()
