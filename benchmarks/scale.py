"""Runs simulated logs in EdNet's layout from raw files to the report, and prints how time and memory grow.

python benchmarks/scale.py FOLDER [--millions 1,10,95] [--only-simulate]

A log that is in FOLDER already is used as it is. After a failure, the same command resumes at the stage that failed.
A size's log and workspace are removed once it is measured; at 95 million they take about 20 GB.
"""

import json
import shutil
import subprocess
from dataclasses import asdict
from pathlib import Path

import typer
from processes import KT, Usage, measure

from ktflow.workspace import paths

EDNET_MILLIONS, EDNET_STUDENTS = 95, 784_000
PLATFORM = ["--questions", "13000", "--concepts", "188", "--mean-length", "122"]
STAGES = ["check", "ingest", "guard", "split", "snapshot", "features", "screen", "graph"]
STAGES += ["pretrain@fused", "train@fused", "evaluate@fused", "update@fused", "forecast", "analyse", "report"]
MAX_GROWTH = 1.3  # of the time an interaction
# The stages, and the minutes and gigabytes that they may take at EdNet's size.
TARGETS = [
    (["ingest"], 5, 3),
    (["features", "screen", "graph"], 15, 4),
    (["pretrain@fused", "train@fused"], 20, 4),
    (["evaluate@fused"], 10, 4),
    (["guard", "split", "snapshot", "update@fused", "forecast", "analyse", "report"], 5, 4),
]


class Size:
    """One log, its workspace, and what has been measured of it so far."""

    def __init__(self, folder: Path, millions: float) -> None:
        self.millions = millions
        self.log = folder / f"log-{millions:g}"
        self.root = folder / f"workspace-{millions:g}"
        self.record = folder / f"measured-{millions:g}.json"
        stored = json.loads(self.record.read_text()) if self.record.exists() else {}
        self.interactions: int = stored.get("interactions", 0)
        self.usage = {stage: Usage(**usage) for stage, usage in stored.get("stages", {}).items()}

    def simulate(self) -> None:
        if not self.log.exists() and len(self.usage) < len(STAGES):
            students = str(round(EDNET_STUDENTS * self.millions / EDNET_MILLIONS))
            command = ["simulate", "--format", "ednet", "--students", students, *PLATFORM, "--out", str(self.log)]
            subprocess.run([KT, *command], check=True, stdout=subprocess.DEVNULL)

    def run(self) -> None:
        for stage in STAGES:
            earlier = stage in self.usage
            if not earlier:
                self._measure(stage)
            usage = self.usage[stage]
            each = f"{self.microseconds([stage]):.2f}" if self.interactions else ""
            name = f"`{stage}`{' (from the interrupted run)' * earlier}"
            print_row(f"{self.millions:g}", name, f"{usage.wall:.1f}", f"{usage.gigabytes:.2f}", each)
        for folder in (self.log, self.root):
            shutil.rmtree(folder, ignore_errors=True)

    def total(self, stages: list[str]) -> Usage:
        return sum((self.usage[stage] for stage in stages), Usage())

    def microseconds(self, stages: list[str]) -> float:
        """For each interaction of the whole log."""
        return self.total(stages).wall / self.interactions * 1e6

    def _measure(self, stage: str) -> None:
        if stage == STAGES[0]:
            self.simulate()
            subprocess.run([KT, "init", self.root], check=True, stdout=subprocess.DEVNULL)
            params = {"data": {"path": str(self.log)}, "models": ["fused"], "fused": {"train": {"epochs": 1}}}
            (self.root / paths.PARAMS).write_text(json.dumps(params))
        if stage == "train@fused":  # a checkpoint of an interrupted run would shorten it
            shutil.rmtree(self.root / paths.CHECKPOINTS, ignore_errors=True)
        self.usage[stage] = measure([KT, "stage", stage], self.root)
        if stage == "ingest":
            self.interactions = json.loads((self.root / paths.ACCOUNT).read_bytes())["interactions"]
        stages = {name: asdict(usage) for name, usage in self.usage.items()}
        self.record.write_text(json.dumps({"interactions": self.interactions, "stages": stages}))


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_growth(smaller: list[Size], largest: Size) -> None:
    """Start-up weighs on the smallest log and flatters its ratio, so every smaller size gets one."""
    titles = [f"Time an interaction, {largest.millions:g} over {size.millions:g} million" for size in smaller]
    print_header("Stages", *titles, f"At most {MAX_GROWTH}")
    for name, stages in [*((", ".join(stages), stages) for stages, _, _ in TARGETS), ("all", STAGES)]:
        ratios = [largest.microseconds(stages) / size.microseconds(stages) for size in smaller]
        print_row(name, *(f"{ratio:.2f}" for ratio in ratios), verdict(max(ratios) <= MAX_GROWTH))


def print_targets(size: Size) -> None:
    print_header(f"At {size.interactions:,} interactions", "Minutes", "Target", "Peak GB", "Target", "Verdict")
    for stages, minutes, gigabytes in TARGETS:
        usage = size.total(stages)
        holds = verdict(usage.wall <= 60 * minutes and usage.gigabytes <= gigabytes)
        figures = f"{usage.wall / 60:.1f}", str(minutes), f"{usage.gigabytes:.2f}", str(gigabytes)
        print_row(", ".join(stages), *figures, holds if size.millions >= EDNET_MILLIONS else "none: a smaller log")


def verdict(holds: bool) -> str:
    return "holds" if holds else "MISSED"


def main(folder: Path, millions: str = "1,10,95", only_simulate: bool = False) -> None:
    *smaller, largest = sizes = [Size(folder.resolve(), size) for size in sorted(map(float, millions.split(",")))]
    if only_simulate:
        for size in sizes:
            size.simulate()
        return
    print_header("Million interactions", "Stage", "Seconds", "Peak GB", "Microseconds an interaction")
    for size in sizes:
        size.run()
    if smaller:
        print_growth(smaller, largest)
    print_targets(largest)
    for size in sizes:
        size.record.unlink()


if __name__ == "__main__":
    typer.run(main)
