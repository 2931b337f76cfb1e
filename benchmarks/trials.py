"""Trials with default parameters. They are an experiment's, and are shared with `kt experiment` in that workspace."""

from pathlib import Path

from ktflow.experiments.logs import ingested_trial
from ktflow.experiments.trial import Trial
from ktflow.workspace import paths
from ktflow.workspace.params import RunParams, complete_params


def finished_trial(log: Path, model: str, workspace: Path, seed: int = RunParams.seed) -> Trial:
    params = complete_params({"data": {"path": str(log.resolve())}, "models": [model], "seed": seed})
    trial = ingested_trial(workspace.resolve() / paths.TRIALS, params)
    trial.run()
    return trial
