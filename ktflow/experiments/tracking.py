"""An experiment in MLflow: one parent run for the file, and one nested run for each trial. Nothing is registered."""

from dataclasses import dataclass

from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from ktflow.experiments.parameters import NOT_FOR_TRIALS
from ktflow.experiments.trial import Trial
from ktflow.kt_models.evaluation import Series
from ktflow.registry.publishing import experiment_id, log_values, tagged_runs
from ktflow.registry.store import Store
from ktflow.system.hashes import value_hash

NOT_LOGGED = (*NOT_FOR_TRIALS, "models", "data", "simulate")


@dataclass(frozen=True)
class Tracker:
    store: Store
    experiment: str  # MLflow's id
    parent: str

    @classmethod
    def open(cls, store: Store, name: str) -> "Tracker":
        tags = {"experiment_file": value_hash(name)[:16]}
        with store.locked(), store.connect() as client:
            experiment = experiment_id(client, store, f"{store.name}-experiments")
            runs = tagged_runs(client, experiment, tags) or [client.create_run(experiment, tags=tags, run_name=name)]
            client.set_terminated(runs[0].info.run_id)
        return cls(store, experiment, runs[0].info.run_id)

    def log(self, key: str, name: str, trial: Trial, series: Series, failure: str | None, **tags: str) -> None:
        """Does nothing if a run with that `key` is there. One that failed or was cut short is replaced."""
        identity = {MLFLOW_PARENT_RUN_ID: self.parent, "trial": key}
        with self.store.locked(), self.store.connect() as client:
            for earlier in tagged_runs(client, self.experiment, identity):
                if earlier.info.status == "FINISHED":
                    return
                client.delete_run(earlier.info.run_id)
            tags |= identity | {"model": trial.model} | ({"failure": failure[:1000]} if failure else {})
            run = client.create_run(self.experiment, tags=tags, run_name=name[:250]).info.run_id
            params = {key: value for key, value in trial.params.items() if key not in NOT_LOGGED}
            log_values(client, run, params, series)
            client.set_terminated(run, "FAILED" if failure else "FINISHED")
