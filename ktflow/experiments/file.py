"""What an experiment file holds, and how the command line narrows it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from ktflow.errors import UserError
from ktflow.experiments.parameters import Settings, nested
from ktflow.kt_models.base.config import Range
from ktflow.workspace.params import RunParams, build_section, plain, suggestion
from ktflow.workspace.params_file import parse_setting, parse_yaml, split_names
from ktflow.workspace.stages import DataParams, SimulateParams, SplitParams

DEFAULT = "default"  # the variant that changes nothing
MAX_TRIALS = 10_000
MAX_FILE_BYTES = 2**18


@dataclass(frozen=True)
class DataSet(DataParams):
    """Its `path` counts from the experiment file. Without that or `simulate`, it is the benchmark of its name."""

    simulate: SimulateParams | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path and self.simulate:
            raise ValueError("path must be left out for a simulated log")


@dataclass(frozen=True)
class Repeats:
    """A model's own folds and seeds, in place of the file's."""

    folds: tuple[int, ...] | None = None
    seeds: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        _require_distinct(folds=self.folds, seeds=self.seeds)
        for fold in self.folds or ():
            build_section(SplitParams, {"fold": fold})
        for seed in self.seeds or ():
            build_section(RunParams, {"seed": seed})


@dataclass(frozen=True)
class Sweep:
    keys: tuple[str, ...] = ()  # all take the same value
    values: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        _require_distinct(keys=self.keys, values=self.values)


@dataclass(frozen=True)
class Tuning:
    trials: Annotated[int, Range(1, MAX_TRIALS)] = 20
    seed: Annotated[int, Range(0, 2**32 - 1)] = 0  # of the search
    space: dict[str, Any] = field(default_factory=dict)  # key -> a list of choices, or low, high and log

    def __post_init__(self) -> None:
        _require_distinct(space=list(self.space))


@dataclass(frozen=True)
class Experiment(Repeats):
    data: dict[str, DataSet] = field(default_factory=dict)
    models: dict[str, Repeats] = field(default_factory=dict)
    folds: tuple[int, ...] = (SplitParams.fold,)
    seeds: tuple[int, ...] = (RunParams.seed,)
    set: Settings = field(default_factory=dict)
    variants: dict[str, Any] = field(default_factory=dict)  # name -> Settings
    sweeps: dict[str, Sweep] = field(default_factory=dict)
    against: str = DEFAULT
    metrics: tuple[str, ...] = ("auc", "accuracy", "rmse")
    tune: Tuning | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_distinct(metrics=self.metrics)
        if not self.data or not self.models:
            raise ValueError(f"There is nothing to run: name at least one {'model' if self.data else 'data set'}")
        for name, settings in self.variants.items():
            if name == DEFAULT or not settings or not isinstance(settings, dict):
                raise ValueError(f"The variant {name!r} must hold `key: value` lines, and not be named {DEFAULT!r}")

    def repeats(self, model: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The model's folds and seeds."""
        return self.models[model].folds or self.folds, self.models[model].seeds or self.seeds


@dataclass(frozen=True)
class Narrowing:
    """The options of `kt experiment` that change the grid. Lists are written a,b."""

    datasets: str | None = None
    models: str | None = None
    folds: str | None = None
    seeds: str | None = None
    variants: Sequence[str] = ()  # or sweeps
    settings: Sequence[str] = ()  # KEY=VALUE
    against: str | None = None


def read_experiment(file: Path) -> Experiment:
    if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{file} is no experiment file. Give a YAML file of at most {MAX_FILE_BYTES // 1024} kB.")
    document = parse_yaml(file.read_bytes(), str(file))
    if not isinstance(document, dict):
        raise UserError(f"{file} must hold `key: value` lines, with `data` and `models` among them.")
    return build_section(Experiment, document)


def narrow(written: Experiment, given: Narrowing) -> Experiment:
    """A data set or a model that the file lacks is added."""
    repeats = {key: parse_yaml(f"[{text}]", f"--{key}") for key in ("folds", "seeds") if (text := getattr(given, key))}
    known = [DEFAULT, *written.variants, *written.sweeps]
    for name in set(given.variants) - set(known):
        raise UserError(f"The file has no variant or sweep named {name!r}. {suggestion(name, known)}")
    document = plain(written)
    for key, names in (("data", given.datasets), ("models", given.models)):
        if names is not None:
            document[key] = {name: document[key].get(name, {}) for name in split_names(names)}
    for key in ("variants", "sweeps"):
        document[key] = {name: entry for name, entry in document[key].items() if name in (given.variants or known)}
    document["models"] = {name: own | repeats for name, own in document["models"].items()}
    document["set"] = nested(written.set, *(dict([parse_setting(text)]) for text in given.settings))
    return build_section(Experiment, document | {"against": given.against or written.against})


@contextmanager
def within(place: str) -> Iterator[None]:
    """Says where in the file a mistake is."""
    try:
        yield
    except UserError as error:
        raise UserError(f"In {place}: {error}") from error


def _require_distinct(**lists: Sequence[Any] | None) -> None:
    for name, values in lists.items():
        if values is not None and (not values or len(set(map(repr, values))) < len(values)):
            raise ValueError(f"{name} must hold one or more values, each once")
