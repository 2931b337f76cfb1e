"""Prints what each part of a model is worth: AUC on validation students with that part changed.

python benchmarks/ablation.py MODEL LOG... [--only "no pretraining"]... [--work DIR]
"""

from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import typer
from trials import Bench, print_header, print_row, read_metrics

VARIANTS: dict[str, dict[str, dict[str, Any]]] = {
    "fused": {
        "no LSTM": {"network.recurrent": False},
        "no question embeddings": {"network.question_embeddings": False},
        "no question traits": {"network.without": ("question_traits",)},
        "no related record": {"network.without": ("related_record",)},
        "one member": {"network.members": 1},
        "AdamW alone": {"train.optimizer": "adamw"},
        "no dropout": {"network.dropout": 0.0},
        "no weight averaging": {"train.averaging": 0.0},
        "no monotony penalty": {"train.monotony": 0.0},
        "no outcome loss": {"train.outcome_weight": 0.0},
        "no screening": {"network.screening": False},
    },
    "deckt": {
        "no graph attention": {"network.graph_layers": 0},
        "no contrastive loss": {"network.contrast_weight": 0.0},
        "contrast weight 1": {"network.contrast_weight": 1.0},
        "no structure loss": {"network.structure_weight": 0.0},
        "no adversarial loss": {"train.adversarial_weight": 0.0},
        "epsilon 0.01": {"train.epsilon": 0.01},
        "AdamW alone": {"pretrain.optimizer": "adamw", "train.optimizer": "adamw"},
    },
    "maskt": {
        "no pretraining": {"pretrain.epochs": 0},
        "no screening": {"network.screening": False},
        "no multi-layer attention": {"network.multi_layer_attention": False},
        "no fragmentation": {"pretrain.fragmentation": 0.0},
        "no discrepancy": {"pretrain.discrepancy": 0.0},
        "no reordering": {"pretrain.reordering": 0.0},
        "static masks": {"pretrain.masks": "static"},
        "BART noise": {"pretrain.noise": "bart"},
        "relevance weight 0.3": {"train.relevance_weight": 0.3},
    },
}


def main(model: str, logs: list[Path], only: list[str] | None = None, work: Path | None = None) -> None:
    work = work or Path(mkdtemp())
    benches = [Bench.of(log, work) for log in logs]
    print_header("Variant", *(bench.folder.name for bench in benches))
    for label in ["default", *(only or VARIANTS[model])]:
        changes = {} if label == "default" else VARIANTS[model][label]
        print_row(label, *(read_metrics(bench.trial(model, changes=changes), "valid")["auc"] for bench in benches))


if __name__ == "__main__":
    typer.run(main)
