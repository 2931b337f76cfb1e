"""An experiment in MLflow: one parent run for the file, and one nested run for each trial. Nothing is registered."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from ktflow.experiments.trial import Trial
from ktflow.registry.client import connect
from ktflow.registry.publishing import experiment_id
from ktflow.registry.store import Store
from ktflow.tasks.register_version import flatten
from ktflow.workspace.hashes import value_hash

Series = Mapping[str, list[tuple[int, float]]]  # name -> (step, value)


@dataclass(frozen=True)
class Record:
    key: str  # what makes two records the same run
    name: str
    trial: Trial
    tags: dict[str, str]
    series: Series = field(default_factory=dict)
    failure: str | None = None


@dataclass(frozen=True)
class Tracker:
    store: Store
    experiment: str  # MLflow's id
    parent: str

    @classmethod
    def open(cls, store: Store, name: str) -> "Tracker":
        tags = {"experiment_file": value_hash(name)}
        with store.locked(), connect(store) as client:
            experiment = experiment_id(client, replace(store, name=f"{store.name}-experiments"))
            runs = _tagged(client, experiment, tags) or [client.create_run(experiment, tags=tags, run_name=name)]
            client.set_terminated(runs[0].info.run_id)
        return cls(store, experiment, runs[0].info.run_id)

    def log(self, record: Record) -> None:
        """Does nothing if the trial is there. A run that failed or was cut short is replaced."""
        identity, trial = {MLFLOW_PARENT_RUN_ID: self.parent, "trial": record.key}, record.trial
        with self.store.locked(), connect(self.store) as client:
            for earlier in _tagged(client, self.experiment, identity):
                if earlier.info.status == "FINISHED":
                    return
                client.delete_run(earlier.info.run_id)
            tags = identity | record.tags | {"model": trial.model}
            if record.failure:
                tags["failure"] = record.failure[:1000]
            run = client.create_run(self.experiment, tags=tags, run_name=record.name[:250]).info.run_id
            params = trial.params | {"seed": trial.seed, "split": {"fold": trial.fold}}
            now = int(time.time() * 1000)
            client.log_batch(
                run,
                [Metric(name, value, now, step) for name, points in record.series.items() for step, value in points],
                [Param(name, value) for name, value in flatten(params)],
            )
            client.set_terminated(run, "FAILED" if record.failure else "FINISHED")


def _tagged(client: MlflowClient, experiment: str, tags: dict[str, str]) -> list[Run]:
    return client.search_runs([experiment], " and ".join(f"tags.`{key}` = '{value}'" for key, value in tags.items()))
