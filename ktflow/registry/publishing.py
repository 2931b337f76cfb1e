"""Writes one trained model to MLflow: a run, then the version that points at it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

from ktflow.registry.artifacts import location_beside
from ktflow.registry.client_catalog import as_version
from ktflow.registry.store import Store
from ktflow.registry.version import FORMAT_VERSION, Version

MODEL_FOLDER = "model"  # within a run's artifacts
DESCRIPTION = "Predicts whether a student will answer a question correctly. The alias `champion` marks the one in use."


@dataclass(frozen=True)
class Submission:
    tags: dict[str, str]  # `model` and `fingerprint` among them
    params: dict[str, str]
    metrics: Mapping[str, list[tuple[int, float]]]  # name -> (step, value)
    artifacts: Path  # a folder, with the MLflow model in MODEL_FOLDER
    card: str


def publish(client: MlflowClient, store: Store, submission: Submission) -> Version:
    """The version is created last, with its tags, in one transaction: it exists whole or not at all."""
    tags = {**submission.tags, "format_version": str(FORMAT_VERSION)}
    experiment = experiment_id(client, store)
    for interrupted in client.search_runs([experiment], f"tags.fingerprint = '{tags['fingerprint']}'"):
        client.delete_run(interrupted.info.run_id)
    run = client.create_run(experiment, tags=tags, run_name=tags["model"]).info
    now = int(time.time() * 1000)
    client.log_batch(
        run.run_id,
        [Metric(name, value, now, step) for name, points in submission.metrics.items() for step, value in points],
        [Param(name, value) for name, value in submission.params.items()],
    )
    client.log_artifacts(run.run_id, str(submission.artifacts))
    client.set_terminated(run.run_id)
    try:
        client.create_registered_model(store.name, description=DESCRIPTION)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    source = f"{run.artifact_uri}/{MODEL_FOLDER}"
    return as_version(client.create_model_version(store.name, source, run.run_id, tags, None, submission.card))


def experiment_id(client: MlflowClient, store: Store) -> str:
    found = client.get_experiment_by_name(store.name)
    if found is None:
        return client.create_experiment(store.name, location_beside(store.database) if store.database else None)
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    return found.experiment_id
