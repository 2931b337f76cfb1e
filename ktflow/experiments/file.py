"""What an experiment file holds, and how the command line narrows it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

from ktflow.errors import UserError
from ktflow.experiments.parameters import Settings, nested
from ktflow.kt_models import model_names
from ktflow.kt_models.base.config import Range
from ktflow.workspace.params import RunParams
from ktflow.workspace.params_file import parse_yaml, split_names, split_setting
from ktflow.workspace.stages import DataParams, SimulateParams, SplitParams
from ktflow.workspace.validation import build_section, suggestion

Entry = TypeVar("Entry")

DEFAULT = "default"  # the variant that changes nothing
MAX_TRIALS = 10_000
MAX_FILE_BYTES = 2**18


@dataclass(frozen=True)
class DataSet(DataParams):
    """Its `path` counts from the experiment file. Without that or `simulate`, it is the benchmark of its name."""

    simulate: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path and self.simulate is not None:
            raise ValueError("path must be left out for a simulated log")
        build_section(SimulateParams, self.simulate, "simulate.")


@dataclass(frozen=True)
class Repeats:
    """A model's own folds and seeds, in place of the file's."""

    folds: tuple[int, ...] | None = None
    seeds: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        for name, values in (("folds", self.folds), ("seeds", self.seeds)):
            if values is not None:
                _require_distinct(name, values)
        for fold in self.folds or ():
            build_section(SplitParams, {"fold": fold})
        for seed in self.seeds or ():
            build_section(RunParams, {"seed": seed})


@dataclass(frozen=True)
class Sweep:
    keys: tuple[str, ...] = ()  # all take the same value
    values: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        _require_distinct("keys", self.keys)
        _require_distinct("values", self.values)


@dataclass(frozen=True)
class Tuning:
    trials: Annotated[int, Range(1, MAX_TRIALS)] = 20
    seed: Annotated[int, Range(0, 2**32 - 1)] = 0  # of the search
    space: dict[str, Any] = field(default_factory=dict)  # key -> a list of choices, or low, high and log

    def __post_init__(self) -> None:
        _require_distinct("space", list(self.space))


@dataclass(frozen=True)
class Scalars(Repeats):
    """The keys of the file that are not lists of named entries."""

    folds: tuple[int, ...] = (SplitParams.fold,)
    seeds: tuple[int, ...] = (RunParams.seed,)
    set: Settings = field(default_factory=dict)
    against: str = DEFAULT
    metrics: tuple[str, ...] = ("auc", "accuracy", "rmse")

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_distinct("metrics", self.metrics)


@dataclass(frozen=True)
class Experiment:
    file: Path
    data: dict[str, DataSet]
    models: dict[str, Repeats]
    variants: dict[str, Settings]
    sweeps: dict[str, Sweep]
    tune: Tuning | None
    common: Scalars

    @property
    def name(self) -> str:
        return self.file.stem

    def repeats(self, model: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The model's folds and seeds."""
        return self.models[model].folds or self.common.folds, self.models[model].seeds or self.common.seeds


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
    document = _load(file.read_bytes(), str(file))
    if not isinstance(document, dict):
        raise UserError(f"{file} must hold `key: value` lines, with `data` and `models` among them.")
    common = build_section(Scalars, document, others=("data", "models", "variants", "sweeps", "tune"))
    variants = _named(document, "variants")
    for name, settings in variants.items():
        if name == DEFAULT or not settings or not isinstance(settings, dict):
            raise UserError(f"The variant {name!r} must hold `key: value` lines, and not be named {DEFAULT!r}.")
    experiment = Experiment(
        file.absolute(),
        _entries(DataSet, document, "data"),
        _entries(Repeats, document, "models"),
        variants,
        _entries(Sweep, document, "sweeps"),
        build_section(Tuning, document["tune"], "tune.") if "tune" in document else None,
        common,
    )
    return _checked(experiment)


def narrow(experiment: Experiment, given: Narrowing) -> Experiment:
    """A data set or a model that the file lacks is added."""
    repeats = {key: _load(f"[{text}]", f"--{key}") for key in ("folds", "seeds") if (text := getattr(given, key))}
    chosen = build_section(Repeats, repeats)
    own = {key: getattr(chosen, key) for key in repeats}
    data = {name: experiment.data.get(name, DataSet()) for name in _names(given.datasets, experiment.data)}
    models = {
        name: replace(experiment.models.get(name, Repeats()), **own) for name in _names(given.models, experiment.models)
    }
    known = [DEFAULT, *experiment.variants, *experiment.sweeps]
    for name in set(given.variants) - set(known):
        raise UserError(f"The file has no variant or sweep named {name!r}. {suggestion(name, known)}")
    kept = given.variants or known
    variants = {name: settings for name, settings in experiment.variants.items() if name in kept}
    sweeps = {name: sweep for name, sweep in experiment.sweeps.items() if name in kept}
    common = replace(
        experiment.common,
        set=nested(experiment.common.set, *map(_setting, given.settings)),
        against=given.against or experiment.common.against,
    )
    return _checked(replace(experiment, data=data, models=models, variants=variants, sweeps=sweeps, common=common))


@contextmanager
def within(place: str) -> Iterator[None]:
    """Says where in the file a mistake is."""
    try:
        yield
    except UserError as error:
        raise UserError(f"In {place}: {error}") from error


def _checked(experiment: Experiment) -> Experiment:
    if not experiment.data or not experiment.models:
        raise UserError(f"There is nothing to run: name at least one {'model' if experiment.data else 'data set'}.")
    for name in experiment.models:
        if name not in model_names():
            raise UserError(f"There is no model named {name!r}. {suggestion(name, model_names())}")
    return experiment


def _load(text: bytes | str, source: str) -> Any:
    try:
        return _with_text_keys(parse_yaml(text, source))
    except RecursionError:
        raise UserError(f"{source} is not valid YAML: a value holds itself.") from None


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _with_text_keys(inner) for key, inner in value.items()}
    return [_with_text_keys(inner) for inner in value] if isinstance(value, list) else value


def _named(document: dict[str, Any], key: str) -> dict[str, Any]:
    """A list of names stands for entries that keep their defaults."""
    given = document.get(key) or {}
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        return dict.fromkeys(given)
    if not isinstance(given, dict):
        raise UserError(f"`{key}` must be a list of names, as in [a, b], or a section with one `name:` for each.")
    return given


def _entries(entry: type[Entry], document: dict[str, Any], key: str) -> dict[str, Entry]:
    return {name: build_section(entry, given, f"{key}.{name}.") for name, given in _named(document, key).items()}


def _names(text: str | None, otherwise: dict[str, Any]) -> list[str]:
    return list(otherwise) if text is None else split_names(text)


def _setting(text: str) -> Settings:
    key, value = split_setting(text)
    return {key: _load(value, f"The value of --set {key}")}


def _require_distinct(name: str, values: Sequence[Any]) -> None:
    if not values or len(set(map(repr, values))) < len(values):
        raise ValueError(f"{name} must hold one or more values, each once")
