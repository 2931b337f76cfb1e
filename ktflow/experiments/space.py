"""The parameters that tuning may change, and how Optuna draws them."""

from dataclasses import dataclass
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from ktflow.errors import UserError
from ktflow.experiments.file import Experiment, within
from ktflow.experiments.parameters import Settings, complete, models_named
from ktflow.workspace.stage import look_up
from ktflow.workspace.validation import build_section


@dataclass(frozen=True)
class Interval:
    low: float | None = None
    high: float | None = None
    log: bool = False

    def __post_init__(self) -> None:
        if self.low is None or self.high is None or not self.low < self.high or (self.log and self.low <= 0):
            raise ValueError("a range needs `low` and a greater `high`; with `log`, both must be above 0")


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
                distributions[key] = _distribution(model, experiment.common.set, key, given)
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
    if not isinstance(given, dict):
        raise UserError("Give a list of choices, or a range such as {low: 0.001, high: 0.1, log: true}.")
    log = build_section(Interval, given).log
    # Both ends take the parameter's own type.
    low, high = (look_up(complete(model, common, {key: given[end]}), key) for end in ("low", "high"))
    return IntDistribution(low, high, log) if isinstance(low, int) else FloatDistribution(low, high, log)
