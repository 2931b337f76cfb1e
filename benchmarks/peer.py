"""Runs pyKT and ktflow in turn on one log, with the same split and threads, and prints the table of ratios.

python benchmarks/peer.py assist2009.csv.gz [--threads 1] [--environment DIR] [--no-akt]

pyKT is installed from PyPI into an environment of its own. Its AKT needs about 13 GB of memory.
"""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import typer
from processes import KT, Usage, measure

from ktflow.workspace import paths

STEPS = Path(__file__).resolve().with_name("pykt_steps.py")
# Its preprocessing fails with pandas 2. Both sides get the same torch.
PYKT = ("pykt-toolkit==0.0.38", "pandas<2", "numpy<2", f"torch=={metadata.version('torch').partition('+')[0]}")
ENVIRONMENT = STEPS.with_name(".venv")
FEWEST_EPOCHS = 11  # pyKT stops ten epochs after its best one
SAME_DKT = {"models": ["dkt"], "dkt": {"network": {"width": 200}, "train": {"epochs": 4, "patience": 4}}}
ONE_QUICK_EPOCH = {
    "models": ["fused"],
    "screen": {"trees": 4},
    "fused": {"network": {"members": 1}, "train": {"epochs": 1}},
}


@dataclass(frozen=True)
class Workspace:
    root: Path
    log: Path

    @classmethod
    def new(cls, folder: Path, log: Path) -> "Workspace":
        measure([KT, "init", folder], folder.parent)
        return cls(folder, log)

    def configure(self, params: dict[str, Any]) -> None:
        (self.root / paths.PARAMS).write_text(json.dumps({"data": {"path": str(self.log)}, "device": "cpu", **params}))
        self.stages("check")

    def stages(self, *names: str) -> Usage:
        return sum((measure([KT, "stage", name], self.root) for name in names), Usage())

    def test_auc(self, name: str) -> float:
        return json.loads((self.root / paths.METRICS.format(model=name)).read_text())["test"]["auc"]


def install_pykt(environment: Path) -> Path:
    python = environment.absolute() / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *PYKT], check=True)
    return python


def export_for_pykt(ours: Path, folder: Path) -> None:
    """The same interactions in the columns that its ASSISTments 2009 reader wants, and each student's fold."""
    table = pl.read_parquet(ours / paths.TABLE)
    concept_numbers = pl.Enum(table["concepts"].explode().drop_nulls().unique().sort())
    folder.mkdir()
    table.select(
        user_id="student",
        problem_id=pl.col("question").rank("dense"),
        skill_id=pl.col("concepts")
        .list.eval(pl.element().cast(concept_numbers).to_physical().cast(pl.String))
        .list.join("_"),
        correct="correct",
        order_id=pl.col("position").cast(pl.String).str.zfill(9),  # it sorts them as text
    ).write_csv(folder / "log.csv")
    folds = dict(pl.read_parquet(ours / paths.SPLIT).select("student", "fold").iter_rows())
    (folder / "folds.json").write_text(json.dumps(folds))


def epoch_ends(command: list[Any], cwd: Path) -> tuple[Usage, list[float]]:
    """Also the CPU seconds used at each line that tells of an epoch."""
    ends: list[float] = []

    def note(line: str, cpu: float) -> None:
        if line.startswith(("Epoch:", "dkt train, epoch")):
            ends.append(cpu)

    return measure(command, cwd, note), ends


def epoch_seconds(ends: list[float]) -> float:
    return median(later - earlier for earlier, later in pairwise(ends))


def first_akt_epoch(step: list[Any], folder: Path) -> tuple[float, float]:
    """Its CPU seconds and peak gigabytes. The run is stopped there."""
    cpu_at: dict[str, float] = {}

    def note(line: str, cpu: float) -> bool:
        cpu_at[line.strip()] = cpu
        return line.startswith("Epoch:")

    usage = measure([*step, "train", "akt"], folder, note)
    return usage.cpu - cpu_at["Training starts"], usage.gigabytes


def show(work: str, theirs: float, ours: float, must: float, unit: str = "s", fair: bool = True) -> None:
    verdict = "yes" if fair and theirs / ours >= must else "NO"
    print(
        f"| {work} | {theirs:.2f} {unit} | {ours:.2f} {unit} | {theirs / ours:.1f} | {must} | {verdict} |", flush=True
    )


def compare(log: Path, python: Path, scratch: Path, akt: bool) -> None:
    theirs, ours = scratch / "pykt", Workspace.new(scratch / "stages", log)
    step = [python, "-u", STEPS]
    print("| Work | pyKT | ktflow | Ratio | Must | Holds |\n|---|---|---|---|---|---|")

    ours.configure(ONE_QUICK_EPOCH)
    our_split = ours.stages("ingest", "split")
    ours.stages("guard", "snapshot")
    export_for_pykt(ours.root, theirs)
    prepared = measure([*step, "prepare"], theirs)
    show("Log to split sequences", prepared.cpu, our_split.cpu, 25)

    trained, their_ends = epoch_ends([*step, "train", "dkt"], theirs)
    scored = measure([*step, "score", "dkt"], theirs)
    their_auc = json.loads((theirs / "dkt" / "auc.json").read_text())
    quick = ours.stages("features", "screen", "graph", "pretrain@fused", "train@fused")
    ours.stages("evaluate@fused")
    quick_auc = ours.test_auc("fused")
    show("Training until its DKT's AUC is reached", trained.cpu, quick.cpu, 40, fair=quick_auc >= their_auc)

    ours.configure(SAME_DKT)
    ours.stages("pretrain@dkt")
    _, our_ends = epoch_ends([KT, "stage", "train@dkt"], ours.root)
    show("One DKT epoch with validation, 200 units", epoch_seconds(their_ends), epoch_seconds(our_ends), 3)
    show("Scoring the test students, DKT", scored.cpu, ours.stages("evaluate@dkt").cpu, 20)

    whole = Workspace(scratch / "whole", log)
    run = [KT, "run", "--data", log, "--models", "fused", "--set", "device=cpu", "--workspace", whole.root]
    our_job, their_job = measure(run, scratch), prepared + trained + scored
    show("The whole job: `fused` against its DKT", their_job.cpu, our_job.cpu, 4)
    show("Peak memory of that job", their_job.gigabytes, our_job.gigabytes, 1.3, unit="GB")
    if akt:
        seconds, gigabytes = first_akt_epoch(step, theirs)
        at_least = prepared.cpu + FEWEST_EPOCHS * seconds
        show("The whole job against its AKT, at least", at_least, our_job.cpu, 20)
        print(f"\nIts AKT took {seconds:.0f} s for one epoch, and {gigabytes:.1f} GB.")
    print(f"\nIts DKT ran {len(their_ends)} epochs. Test AUC by question: its DKT {their_auc:.4f}; ", end="")
    print(f"our quick epoch {quick_auc:.4f}; our whole job {whole.test_auc('fused'):.4f}.")


def main(log: Path, threads: int = 1, environment: Path = ENVIRONMENT, akt: bool = True) -> None:
    python = install_pykt(environment)
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), str(threads)))
    os.environ.update(CUDA_VISIBLE_DEVICES="", WANDB_MODE="disabled")
    with TemporaryDirectory() as scratch:
        compare(log.resolve(), python, Path(scratch), akt)


if __name__ == "__main__":
    typer.run(main)
