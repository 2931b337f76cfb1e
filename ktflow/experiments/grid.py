"""Spells an experiment out: its variants with complete parameters, and its trials in the order in which they run."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from ktflow.errors import UserError
from ktflow.experiments.file import DEFAULT, MAX_TRIALS, Experiment, Narrowing, narrow, read_experiment, within
from ktflow.experiments.logs import on_the_log_of
from ktflow.experiments.parameters import Settings, complete, models_named
from ktflow.experiments.trial import SECONDS, Trial
from ktflow.kt_models import model_class
from ktflow.kt_models.base.model import Model
from ktflow.kt_models.evaluation import SLICES
from ktflow.system.hashes import value_hash
from ktflow.workspace.params import suggestion
from ktflow.workspace.stage import Params

NAMES, SIDES = ("data", "model", "variant"), ("valid", "test")
METRICS = ("auc", "accuracy", "rmse", "log_loss", "ece", *(f"auc_{name}" for name in SLICES), *SECONDS)


@dataclass(frozen=True)
class Grid:
    experiment: Experiment
    params: dict[tuple[str, str], Params]  # (model, variant) -> its parameters
    sweeps: dict[tuple[str, str], list[tuple[Any, str]]]  # (sweep, model) -> each value and its variant


@dataclass(frozen=True)
class Row:
    """One variant of one model on one data set."""

    data: str
    model: str
    variant: str
    trials: dict[tuple[int, int], Trial] = field(compare=False)  # by fold and seed

    def label(self, trial: Trial) -> str:
        variant = "" if self.variant == DEFAULT else f" ({self.variant})"
        return f"{self.data}: {self.model}{variant}, fold {trial.params['split']['fold']}, seed {trial.params['seed']}"


def make_grid(experiment: Experiment) -> Grid:
    """Checks every parameter. A variant applies to the models that it names or, if it names none, to all."""
    _require_modest(experiment)
    common, grid = experiment.set, Grid(experiment, {}, {})
    for model in experiment.models:
        grid.params[model, DEFAULT] = complete(model, common)
        for name, settings in experiment.variants.items():
            if _applies(settings, model):
                with within(f"the variant {name!r}"):
                    grid.params[model, name] = complete(model, common, settings)
        # A sweep's value that a variant already has, as the default usually does, gets no row of its own.
        known = {value_hash(params): name for (owner, name), params in reversed(grid.params.items()) if owner == model}
        for name, sweep in experiment.sweeps.items():
            for value in sweep.values if _applies(dict.fromkeys(sweep.keys), model) else ():
                with within(f"the sweep {name!r}"):
                    params = complete(model, common, dict.fromkeys(sweep.keys, value))
                variant = known.setdefault(value_hash(params), f"{name} = {value}")
                if grid.params.setdefault((model, variant), params) != params:
                    raise UserError(f"The sweep {name!r} and a variant both make a row {variant!r}. Rename one.")
                grid.sweeps.setdefault((name, model), []).append((value, variant))
    return grid


def checked_grid(file: Path, narrowing: Narrowing) -> Grid:
    """The file must make sense as written: the command line may well leave out a model that the rest of it names."""
    written = read_experiment(file)
    whole, grid = make_grid(written), make_grid(narrow(written, narrowing))
    used = {variant for _, variant in whole.params} | {sweep for sweep, _ in whole.sweeps}
    for name in {*written.variants, *written.sweeps} - used:
        raise UserError(f"{name!r} changes only models that are not in `models`.")
    for one in (whole, grid) if narrowing.against else (whole,):
        against, names = one.experiment.against, sorted({name for pair in one.params for name in pair})
        if against not in names:
            raise UserError(
                f"`against` is {against!r}, which is no model or variant here. {suggestion(against, names)}"
            )
    has_readings = any(model_class(name).readings is not Model.readings for name in written.models)
    for metric in written.metrics:
        if metric not in METRICS and not has_readings:
            raise UserError(f"There is no metric named {metric!r}. {suggestion(metric, METRICS)}")
    return grid


def make_rows(grid: Grid, ingested: dict[str, Trial]) -> list[Row]:
    rows = []
    for (data, log), ((model, variant), params) in product(ingested.items(), grid.params.items()):
        repeats = product(*grid.experiment.repeats(model))
        rows.append(Row(data, model, variant, {pair: on_the_log_of(log, params, *pair) for pair in repeats}))
    return rows


def in_running_order(rows: list[Row], experiment: Experiment) -> list[tuple[Row, Trial]]:
    """Each distinct trial. All first seeds come before any second, and within a seed all first folds before any second.

    Trials that reuse a pretraining come late, so that no worker waits for another's.
    """
    ranked: dict[str, tuple[tuple[int, int, int], Row, Trial]] = {}
    uses: Counter[str] = Counter()
    for row in rows:
        folds, seeds = ({value: rank for rank, value in enumerate(values)} for values in experiment.repeats(row.model))
        for (fold, seed), trial in row.trials.items():
            if trial.key not in ranked:
                ranked[trial.key] = (seeds[seed], folds[fold], uses[trial.keys["pretrain"]]), row, trial
                uses[trial.keys["pretrain"]] += 1
    return [(row, trial) for _, row, trial in sorted(ranked.values(), key=lambda entry: entry[0])]


def _applies(settings: Settings, model: str) -> bool:
    return model in (models_named(settings) or [model])


def _require_modest(experiment: Experiment) -> None:
    trials = 0
    for model in experiment.models:
        variants = 1 + sum(_applies(settings, model) for settings in experiment.variants.values())
        points = sum(len(one.values) for one in experiment.sweeps.values() if _applies(dict.fromkeys(one.keys), model))
        folds, seeds = experiment.repeats(model)
        trials += len(experiment.data) * (variants + points) * len(folds) * len(seeds)
    if trials > MAX_TRIALS:
        raise UserError(f"The grid has {trials:,} trials, and the limit is {MAX_TRIALS:,}. Split it, or `tune`.")
