"""Searches for one model's best parameters with Optuna. It stops short of `evaluate`, so no test student is scored.

The study lives in memory. Its sampler is seeded and each attempt's curve is cached, so a later run replays the same
draws at no cost and goes on where the last one stopped.
"""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import optuna
import polars as pl
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from ktflow.errors import UserError
from ktflow.experiments.file import Experiment, within
from ktflow.experiments.logs import on_the_log_of
from ktflow.experiments.parameters import Settings, complete, models_named, nested
from ktflow.experiments.tracking import Tracker
from ktflow.experiments.trial import COST, Runner, Trial, make_once
from ktflow.kt_models.training.checkpoint import Epoch
from ktflow.registry.markdown import figure
from ktflow.system.files import remove, replace_bytes
from ktflow.system.frames import write_frame
from ktflow.system.hashes import value_hash
from ktflow.workspace.params_file import dump_yaml
from ktflow.workspace.stage import look_up

RANDOM_TRIALS = 5  # before the sampler and the pruner begin to use what they have seen
OUTCOME = "outcome.json"
STATES = {"finished": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


@dataclass(frozen=True)
class Space:
    written: dict[str, Any]
    distributions: dict[str, BaseDistribution]

    @classmethod
    def of(cls, experiment: Experiment) -> "Space":
        """Checks each choice, and both ends of each range."""
        assert experiment.tune
        model, *others = experiment.models
        folds, seeds = experiment.repeats(model)
        if others or max(map(len, (experiment.data, folds, seeds))) > 1 or experiment.variants or experiment.sweeps:
            raise UserError("`tune` takes one data set, one model, one fold and one seed, and no variants or sweeps.")
        distributions = {}
        for key, given in experiment.tune.space.items():
            with within(f"tune.space, {key}"):
                distributions[key] = _distribution(model, experiment.set, key, given)
        return cls(experiment.tune.space, distributions)

    def settings(self, drawn: dict[str, Any]) -> Settings:
        """A choice is drawn as its index, since it may be a list. A fraction keeps four digits."""
        settings = {key: float(f"{value:.4g}") if isinstance(value, float) else value for key, value in drawn.items()}
        return settings | {key: given[drawn[key]] for key, given in self.written.items() if isinstance(given, list)}


def _distribution(model: str, common: Settings, key: str, given: Any) -> BaseDistribution:
    if models_named({key: None}) not in ([], [model]):
        raise UserError(f"It is not a parameter of {model}.")
    if isinstance(given, list) and given:
        for choice in given:
            complete(model, common, {key: choice})
        return CategoricalDistribution(range(len(given)))
    if not isinstance(given, dict) or given.keys() - {"log"} != {"low", "high"} or given.get("log", 0) not in (0, 1):
        raise UserError("Give a list of choices, or a range such as {low: 0.001, high: 0.1, log: true}.")
    # Both ends take the parameter's own type.
    low, high = (look_up(complete(model, common, {key: given[end]}), key) for end in ("low", "high"))
    log = bool(given.get("log"))
    if type(low) not in (int, float) or not low < high or (log and low <= 0):
        raise UserError("A range needs a number as `low` and a greater `high`; with `log`, both must be above 0.")
    return IntDistribution(low, high, log) if isinstance(low, int) else FloatDistribution(low, high, log)


@dataclass(frozen=True)
class Attempt:
    settings: Settings
    status: str  # one of STATES
    curve: list[float] = field(default_factory=list)  # validation AUC after each epoch of `train`
    seconds: dict[str, float] = field(default_factory=dict)
    failure: str | None = None

    @property
    def auc(self) -> float | None:
        """Of the best epoch, whose weights training keeps."""
        return max(self.curve, default=None)


@dataclass(frozen=True)
class Search:
    experiment: Experiment
    space: Space
    start: Trial  # with the file's own parameters
    tracker: Tracker

    def run(self, runner: Runner) -> list[Attempt]:
        """Attempt 0 changes nothing, so that the best is never worse than the start."""
        assert self.experiment.tune
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(seed=self.experiment.tune.seed, n_startup_trials=RANDOM_TRIALS),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=RANDOM_TRIALS),
        )
        attempts = [self._attempt(0, {}, None, "", runner)]
        history = ""  # whether an attempt is pruned depends on the curves before it
        for number in range(1, self.experiment.tune.trials + 1):
            drawn = study.ask(self.space.distributions)
            attempts.append(attempt := self._attempt(number, self.space.settings(drawn.params), drawn, history, runner))
            for epoch, auc in enumerate(attempt.curve, start=1):
                drawn.report(auc, epoch)
            study.tell(drawn, attempt.auc if attempt.status == "finished" else None, STATES[attempt.status])
            history = value_hash(history, attempt.status, attempt.curve)
        return attempts

    def _attempt(
        self, number: int, settings: Settings, drawn: optuna.Trial | None, history: str, runner: Runner
    ) -> Attempt:
        name = f"{self.start.model}, attempt {number}"
        try:
            params = complete(self.start.model, self.experiment.set, settings)
        except UserError as error:  # values that are valid only apart
            return _shown(name, Attempt(settings, "failed", failure=str(error)))
        trial = on_the_log_of(self.start, params, self.start.params["split"]["fold"], self.start.params["seed"])
        key, failure = value_hash(trial.keys["train"], history), None
        folder = trial.root / "tuning" / key
        if not folder.exists():
            ((_, failure),) = runner({name: partial(train_or_prune, trial, folder, drawn)})
        if failure:
            attempt = Attempt(settings, "failed", failure=failure)
        else:
            outcome, seconds = (json.loads((folder / file).read_bytes()) for file in (OUTCOME, COST))
            attempt = Attempt(settings, outcome["status"], outcome["curve"], seconds)
        totals = attempt.seconds | ({} if attempt.auc is None else {"valid_auc": attempt.auc})
        series = {name: [(0, value)] for name, value in totals.items()}
        series["train/valid_auc"] = list(enumerate(attempt.curve, start=1))
        (data,) = self.experiment.data
        self.tracker.log(key, name, trial, series, failure, data=data, outcome=attempt.status)
        return _shown(name, attempt)


def train_or_prune(trial: Trial, folder: Path, drawn: optuna.Trial | None) -> None:
    """Keeps the curve and not the model. `drawn` is a copy, whose study serves only to ask the pruner."""
    curve: list[float] = []

    def watch(epoch: Epoch) -> None:
        if math.isnan(epoch.valid_auc):
            raise UserError("The validation students have no AUC: their answers are too few, or all alike.")
        curve.append(epoch.valid_auc)
        if drawn:
            drawn.report(epoch.valid_auc, epoch.epoch)
            if drawn.should_prune() and epoch.epoch < trial.params[trial.model]["train"]["epochs"]:
                raise optuna.TrialPruned

    def build(out: Path, scratch: Path) -> None:
        remove(scratch)  # the pruner must see every epoch, so an interrupted attempt starts over
        status = "pruned"
        with suppress(optuna.TrialPruned):
            trial.run_stage("train", scratch / "out", scratch, on_epoch=watch)
            status = "finished"
        if not curve:
            raise UserError(f"Tuning judges the epochs of `train`, so {trial.model}.train.epochs must be at least 1.")
        out.mkdir()
        (out / OUTCOME).write_text(json.dumps({"status": status, "curve": curve}))

    trial.run("pretrain")
    make_once(folder, build)


def write_best(experiment: Experiment, attempts: list[Attempt], out: Path) -> None:
    """Prints the best parameters too. Then raises UserError if an attempt has failed."""
    records = [
        {"attempt": number, "status": one.status, "valid_auc": one.auc, "epochs": len(one.curve), **one.seconds}
        | {key: json.dumps(value) for key, value in one.settings.items()}
        | {"failure": one.failure}
        for number, one in enumerate(attempts)
    ]
    write_frame(pl.DataFrame(records, infer_schema_length=None), out / "attempts.csv")
    (out / "best.yaml").unlink(missing_ok=True)
    if finished := [attempt for attempt in attempts if attempt.status == "finished"]:
        best = max(finished, key=lambda attempt: attempt.auc or 0)
        (model,), changed = experiment.models, nested(experiment.set, best.settings)
        sections = {name: section for name, section in complete(model, changed).items() if name in (model, *changed)}
        text = (
            f"# Validation AUC {figure(best.auc)}, against {figure(attempts[0].auc)} before tuning. "
            f"Put these sections in params.yaml, in place of any of the same name.\n{dump_yaml(sections).decode()}"
        )
        replace_bytes(out / "best.yaml", text.encode())
        print(f"\n{text}\n# The results are in {out}", flush=True)
    if failed := sum(attempt.status == "failed" for attempt in attempts):
        raise UserError(f"{failed} of {len(attempts)} attempts failed. The next run tries them again.")


def _shown(name: str, attempt: Attempt) -> Attempt:
    outcome = f"FAILED. {attempt.failure}" if attempt.failure else f"{attempt.status}, validation AUC {attempt.auc:.4f}"
    settings = "".join(f" {key}={json.dumps(value)}" for key, value in attempt.settings.items())
    print(f"{name}:{settings or ' nothing changed'}: {outcome}", flush=True)
    return attempt
