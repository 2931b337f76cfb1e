"""Prints each stage's time and peak memory on a log, as a whole process with default parameters.

python benchmarks/stages.py LOG [--models fused,dkt]
"""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from ktflow.nn.corpus import Corpus
from ktflow.workspace.layout import Layout

KT = Path(sys.executable).with_name("kt")


def measure(workspace: Path, stage: str) -> tuple[float, float]:
    """Seconds, and peak resident gigabytes."""
    start = time.perf_counter()
    with subprocess.Popen([KT, "stage", stage], cwd=workspace, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"The stage {stage} failed.")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def interactions_trained(layout: Layout, name: str) -> int:
    with (layout.model(name) / "curve.csv").open() as curve:
        return Corpus.load(layout.features).interactions * sum(row["phase"] == "train" for row in csv.DictReader(curve))


def main(log: Path, models: str = "fused,maskt,deckt,dkt") -> None:
    names = models.split(",")
    with TemporaryDirectory() as folder:
        layout = Layout(Path(folder))
        subprocess.run([KT, "init", folder], check=True, stdout=subprocess.DEVNULL)
        layout.params.write_text(json.dumps({"data": {"path": str(log.resolve())}, "models": names}))
        print("| Stage | Seconds | GB | Training interactions a second |\n|---|---|---|---|")
        own = [f"{stage}@{name}" for name in names for stage in ("pretrain", "train", "evaluate")]
        for stage in ["check", "ingest", "split", "features", "screen", "graph", *own]:
            seconds, gigabytes = measure(layout.root, stage)
            kind, _, name = stage.partition("@")
            rate = f"{interactions_trained(layout, name) / seconds:,.0f}" if kind == "train" else ""
            print(f"| `{stage}` | {seconds:.1f} | {gigabytes:.2f} | {rate} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
