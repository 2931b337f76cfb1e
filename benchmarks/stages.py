"""Prints each stage's time and peak memory on a log, as a whole process with default parameters.

python benchmarks/stages.py LOG [--models fused,dkt]
"""

import csv
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from processes import KT, measure

from ktflow.kt_models.base.corpus import Corpus
from ktflow.workspace import paths


def interactions_trained(root: Path, name: str) -> int:
    with (root / paths.MODEL.format(model=name) / "curve.csv").open() as curve:
        return Corpus.load(root / paths.FEATURES).interactions * sum(
            row["phase"] == "train" for row in csv.DictReader(curve)
        )


def main(log: Path, models: str = "fused,maskt,deckt,dkt") -> None:
    names = models.split(",")
    with TemporaryDirectory() as folder:
        root = Path(folder)
        measure([KT, "init"], root)
        (root / paths.PARAMS).write_text(json.dumps({"data": {"path": str(log.resolve())}, "models": names}))
        print("| Stage | Seconds | GB | Training interactions a second |\n|---|---|---|---|")
        own = [f"{stage}@{name}" for name in names for stage in ("pretrain", "train", "evaluate", "update")]
        first = ["check", "ingest", "guard", "split", "snapshot", "features", "screen", "graph"]
        for stage in [*first, *own, "forecast", "analyse", "report"]:
            usage = measure([KT, "stage", stage], root)
            kind, _, name = stage.partition("@")
            rate = f"{interactions_trained(root, name) / usage.wall:,.0f}" if kind == "train" else ""
            print(f"| `{stage}` | {usage.wall:.1f} | {usage.gigabytes:.2f} | {rate} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
