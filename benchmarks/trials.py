"""Runs the pipeline's own stages in one process, without DVC or MLflow, and keeps what it has made in a folder."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ktflow.models import model_class
from ktflow.nn.config import build_config
from ktflow.tasks import settings
from ktflow.tasks.evaluate import evaluate
from ktflow.tasks.features import build_features
from ktflow.tasks.graph import build_graph
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.pipeline import ingest
from ktflow.tasks.screen import screen_features
from ktflow.tasks.split import split_students
from ktflow.tasks.train import Prepared, pretrain, train

DEFAULT_SEED = settings.Runtime().seed


@dataclass(frozen=True)
class Bench:
    """One log, prepared with default parameters."""

    folder: Path

    @classmethod
    def of(cls, log: Path, work: Path) -> "Bench":
        bench = cls(work / log.name.partition(".")[0])
        prepared = bench.prepared
        if not prepared.graph.exists():
            _empty(bench.folder)
            ingest(log, bench.table, LogOptions())
            split_students(bench.table, bench.split, settings.SplitParams())
            build_features(bench.table, bench.split, prepared.features, settings.FeatureParams())
            screen_features(prepared.features, prepared.screen, settings.ScreenParams())
            build_graph(prepared.features, prepared.graph, settings.GraphParams())
        return bench

    @property
    def table(self) -> Path:
        return self.folder / "interactions.parquet"

    @property
    def split(self) -> Path:
        return self.folder / "split.parquet"

    @property
    def prepared(self) -> Prepared:
        return Prepared(self.folder / "features", self.folder / "screen", self.folder / "graph")

    def trial(self, name: str, seed: int = DEFAULT_SEED, changes: dict[str, Any] | None = None) -> Path:
        """A folder with `model` and `metrics.json`. `changes` has keys such as `network.width`."""
        changes = changes or {}
        out = self.folder / "-".join([name, str(seed), *(f"{key}={value}" for key, value in changes.items())])
        if (out / "metrics.json").exists():
            return out
        sections = asdict(model_class(name).Config())
        for key, value in changes.items():
            section, field = key.split(".")
            sections[section][field] = value
        config, runtime = build_config(model_class(name).Config, sections), settings.Runtime(seed)
        _empty(out)
        pretrain(name, config, self.prepared, out / "pretrained", runtime, out / "scratch")
        train(name, config, self.prepared, out / "pretrained", out / "model", runtime, out / "scratch")
        evaluate(
            out / "model", self.table, self.split, out / "predictions.parquet", out / "metrics.json", out / "plots"
        )
        return out


def read_metrics(trial: Path, side: str) -> dict[str, Any]:
    return json.loads((trial / "metrics.json").read_text())[side]


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_row(*cells: object) -> None:
    """A row of a Markdown table."""
    shown = (f"{cell:.4f}" if isinstance(cell, float) else "" if cell is None else str(cell) for cell in cells)
    print(f"| {' | '.join(shown)} |", flush=True)


def _empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
