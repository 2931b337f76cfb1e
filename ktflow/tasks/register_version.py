"""Gathers what MLflow keeps of one trained model: tags, parameters, curves, metrics, files and the card."""

import json
import math
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import polars as pl
from ruamel.yaml import YAML

from ktflow.models import model_names
from ktflow.registry.card import model_card
from ktflow.registry.client import connect
from ktflow.registry.packaging import save_mlflow_model
from ktflow.registry.publishing import MODEL_FOLDER, Submission, publish
from ktflow.registry.store import Store
from ktflow.registry.version import Version
from ktflow.tasks.ingest.account import Account
from ktflow.tasks.register_run import FinishedRun, TrainedModel
from ktflow.tasks.review.seen import remember_seen_students
from ktflow.tracer.tracer import Tracer

TAGGED_MEASURES = ("auc", "accuracy", "log_loss", "ece")


def add_version(store: Store, run: FinishedRun, name: str, fingerprint: str) -> Version:
    model = run.models[name]
    tracer = Tracer.load(model.folder)
    metrics = model.read_metrics()
    account = Account.from_json(run.account.read_text())  # not stored: its examples quote rows of the log
    facts = {
        "model": name,
        "fingerprint": fingerprint,
        "data_hash": run.data_hash,
        "code_hash": model.code_hash,
        "ktflow_version": metadata.version("ktflow"),
        "simulated": run.simulated,
        "experiment": run.experiment,
        "log_options": run.log_options,
        "seen_students": remember_seen_students(store, run.split),
        "questions": len(tracer.questions),
        "concepts": len(tracer.concepts),
        "interactions": account.interactions,
        "students": account.students,
        **{f"{side}_{key}": metrics[side][key] for side in ("valid", "test") for key in TAGGED_MEASURES},
    }
    tags = {key: _as_text(value) for key, value in facts.items()}
    with connect(store) as client, tempfile.TemporaryDirectory(prefix="ktflow-") as folder:
        files = Path(folder)
        save_mlflow_model(model.folder, files / MODEL_FOLDER)
        shutil.copyfile(run.lock_file, files / MODEL_FOLDER / "dvc.lock")
        shutil.copyfile(run.params_file, files / MODEL_FOLDER / "params.yaml")
        shutil.copyfile(model.metrics, files / "metrics.json")
        shutil.copytree(model.plots, files / "plots")
        card = model_card(tags, metrics, tracer.columns)
        return publish(client, store, Submission(tags, _params(run.params_file, name), series(model), files, card))


def _params(params_file: Path, name: str) -> dict[str, str]:
    """Those that bear on this model, under their dotted names."""
    unrelated = {"models", "registry", *model_names()} - {name}
    sections = {key: value for key, value in YAML(typ="safe").load(params_file).items() if key not in unrelated}
    return dict(flatten(sections))


def flatten(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in section.items():
        # A mapping whose keys are a user's column names stays whole: MLflow restricts the characters of a name.
        if isinstance(value, dict) and value and all(str(inner).isidentifier() for inner in value):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", _as_text(value)


def series(model: TrainedModel) -> dict[str, list[tuple[int, float]]]:
    points = [
        (f"{side}_{key}", 0, value) for side, values in model.read_metrics().items() for key, value in values.items()
    ]
    for epoch in pl.read_csv(model.folder / "curve.csv", infer_schema=False).iter_rows(named=True):
        phase, step = epoch.pop("phase"), int(epoch.pop("epoch"))
        points += [(f"{phase}/{key}", step, float(value)) for key, value in epoch.items() if value]
    by_name = defaultdict(list)
    for name, step, value in points:
        if isinstance(value, int | float) and math.isfinite(value):
            by_name[name].append((step, float(value)))
    return by_name


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
