"""What params.yaml holds, apart from one section for each model."""

from dataclasses import dataclass, field

from ktflow.models import model_names
from ktflow.ranges import require_range
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.register_settings import RegistryParams
from ktflow.tasks.settings import FeatureParams, GraphParams, Runtime, ScreenParams, SplitParams

DEFAULT_MODELS = tuple(name for name in ("dkt", "deckt", "maskt", "fused") if name in model_names())


@dataclass(frozen=True)
class DataParams(LogOptions):
    path: str | None = None  # absolute, or relative to the workspace; None to simulate a log


@dataclass(frozen=True)
class SimulateParams:
    students: int = 600
    seed: int = 0

    def __post_init__(self) -> None:
        require_range(self, "students", low=1)
        require_range(self, "seed", low=0)


@dataclass(frozen=True)
class GuardParams:
    max_shrink: float = 0.2  # share of the last run's interactions that the same log may lose

    def __post_init__(self) -> None:
        require_range(self, "max_shrink", low=0, high=1)


@dataclass(frozen=True)
class Params(Runtime):
    models: tuple[str, ...] = DEFAULT_MODELS
    data: DataParams = field(default_factory=DataParams)
    simulate: SimulateParams = field(default_factory=SimulateParams)
    guard: GuardParams = field(default_factory=GuardParams)
    split: SplitParams = field(default_factory=SplitParams)
    features: FeatureParams = field(default_factory=FeatureParams)
    screen: ScreenParams = field(default_factory=ScreenParams)
    graph: GraphParams = field(default_factory=GraphParams)
    registry: RegistryParams = field(default_factory=RegistryParams)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.models or len(set(self.models)) < len(self.models):
            raise ValueError(f"models is {list(self.models)}, but must name one or more models, each once")
