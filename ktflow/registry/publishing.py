"""Writes to MLflow: runs, and for a trained model the version that points at its run. Nothing is pickled."""

import json
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run

from ktflow.kt_models import registered_models
from ktflow.kt_models.evaluation import Series, TrainedModel
from ktflow.kt_models.features.featurizer import Featurizer
from ktflow.registry.artifacts import FOLDER, location_beside
from ktflow.registry.connection import is_database
from ktflow.registry.markdown import model_card
from ktflow.registry.pages import with_reports
from ktflow.registry.sample import SAMPLE_TAG, sample_predictions
from ktflow.registry.store import Store
from ktflow.registry.version import FORMAT_VERSION, TRACER_FOLDER, Version
from ktflow.system.hashes import KTFLOW, code_files

DESCRIPTION = "Predicts whether a student will answer a question correctly. The alias `champion` marks the one in use."
TAGGED_MEASURES = ("auc", "accuracy", "log_loss", "ece")
# What predicting imports. ktflow's own code travels with the model, so no package index needs to hold it.
REQUIREMENTS = ("mlflow", "numpy", "pandas", "polars", "pyarrow", "safetensors", "torch", "torch-geometric")


def publish(
    store: Store,
    model: TrainedModel,
    served: Path,
    facts: Mapping[str, Any],
    params: Mapping[str, Any],
    records: list[Path],
    notes: list[str],
    reports: list[Path],
) -> Version:
    """`model` has the figures, and `served` the files. `facts` become tags, and `notes` go into the model card.
    `records` are files and folders to keep beside the model, and `reports` are files that its page links to.

    The version is created last, with its tags, in one transaction: it exists whole or not at all.
    """
    featurizer = Featurizer.load(served)
    facts = {
        **facts,
        "model": model.name,
        "format_version": FORMAT_VERSION,
        "ktflow_version": metadata.version("ktflow"),
        "questions": len(featurizer.vocabulary.questions),
        "concepts": len(featurizer.vocabulary.concepts),
        **{f"{side}_{key}": values[key] for side, values in model.measured.items() for key in TAGGED_MEASURES},
    }
    if registered_models()[model.name].package != "ktflow":  # ktflow's own are held to their format version
        from ktflow.kt_models.tracer.tracer import Tracer  # noqa: PLC0415 (an idle `dvc repro` is spared torch)

        facts[SAMPLE_TAG] = sample_predictions(Tracer.load(served))
    tags = {key: as_tag(value) for key, value in facts.items()}
    card = model_card(tags, model.measured, {column.name: column.role for column in featurizer.columns}, notes)
    with store.connect() as client, tempfile.TemporaryDirectory(prefix="ktflow-") as folder:
        _save_files(model, served, records, Path(folder))
        experiment = experiment_id(client, store, store.name)
        for interrupted in tagged_runs(client, experiment, {"fingerprint": tags["fingerprint"]}):
            client.delete_run(interrupted.info.run_id)
        run = client.create_run(experiment, tags=tags, run_name=model.name).info
        log_values(client, run.run_id, params, model.series())
        client.log_artifacts(run.run_id, f"{folder}/run")
        page = with_reports(client, run, reports, card)
        client.set_terminated(run.run_id)
        if not client.search_registered_models(f"name = {store.name!r}"):
            client.create_registered_model(store.name, description=DESCRIPTION)
        source = f"{run.artifact_uri}/model"
        return Version.of(client.create_model_version(store.name, source, run.run_id, tags, description=page))


def _save_files(model: TrainedModel, served: Path, records: list[Path], folder: Path) -> None:
    """Into `folder`/run. With a signature, MLflow would drop every column of a log that the signature lacks."""
    renamed = shutil.copytree(served, folder / Path(TRACER_FOLDER).name)  # MLflow names it after its folder
    sources = code_files(registered_models()[model.name].module)
    top_levels = {(path, *path.parents)[name.count("/")] for name, path in sources.items()}
    mlflow.pyfunc.save_model(
        str(folder / "run/model"),
        python_model=str(Path(__file__).with_name("pyfunc_model.py")),
        signature=False,
        artifacts={"tracer": str(renamed)},
        code_paths=sorted(map(str, {KTFLOW, *top_levels})),
        # Without a local suffix such as `+cpu`, which a package index does not know.
        pip_requirements=[f"{name}=={metadata.version(name).partition('+')[0]}" for name in REQUIREMENTS],
    )
    for record in records:
        (shutil.copytree if record.is_dir() else shutil.copyfile)(record, folder / "run/model" / record.name)
    shutil.copyfile(model.metrics, folder / "run/metrics.json")
    shutil.copytree(model.plots, folder / "run/plots")


def experiment_id(client: MlflowClient, store: Store, name: str) -> str:
    found = client.get_experiment_by_name(name)
    if found is None:
        return client.create_experiment(name, _artifact_location(store))
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    return found.experiment_id


def _artifact_location(store: Store) -> str | None:
    """A tracking server chooses for itself. For a bare database, MLflow would take whichever folder is current."""
    if store.database:
        return location_beside(store.database)
    return (store.root.resolve() / FOLDER).as_uri() if is_database(store.uri) else None


def tagged_runs(client: MlflowClient, experiment: str, tags: dict[str, str]) -> list[Run]:
    return client.search_runs([experiment], " and ".join(f"tags.`{key}` = '{value}'" for key, value in tags.items()))


def log_values(client: MlflowClient, run: str, params: Mapping[str, Any], series: Series) -> None:
    now = int(time.time() * 1000)
    metrics = [Metric(name, value, now, step) for name, points in series.items() for step, value in points]
    client.log_batch(run, metrics, [Param(name, value) for name, value in _dotted(params)])


def as_tag(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _dotted(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in section.items():
        # A mapping whose keys are a user's column names stays whole: MLflow restricts the characters of a name.
        if isinstance(value, dict) and value and all(str(inner).isidentifier() for inner in value):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", as_tag(value)
