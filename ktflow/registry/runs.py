"""MLflow runs, for registered versions and for an experiment's trials alike."""

import json
import time
from collections.abc import Iterator, Mapping
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run

from ktflow.kt_models.evaluation.results import Series
from ktflow.registry.artifacts import location_beside
from ktflow.registry.store import Store


def experiment_id(client: MlflowClient, store: Store, name: str) -> str:
    found = client.get_experiment_by_name(name)
    if found is None:
        return client.create_experiment(name, location_beside(store.database) if store.database else None)
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    return found.experiment_id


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
